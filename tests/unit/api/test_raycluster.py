import pytest

from raycontroller.api.gates import DEFAULT_GATES
from raycontroller.api.raycluster import RollingUpdate
from raycontroller.api.validation import parse_cluster
from tests.unit.api.clusters import WORKERS, cluster


def spec_of(changes):
    return parse_cluster(cluster(changes), DEFAULT_GATES)


def test_fields_of_a_newer_crd_are_ignored_and_templates_pass_through_uncopied():
    manifest = cluster({"spec.novelty": 1, "spec.ray_version": "9.9", f"{WORKERS}.template.spec.novelty": 2})
    spec = parse_cluster(manifest, DEFAULT_GATES)
    assert spec.ray_version == ""
    assert spec.worker_group_specs[0].pod_spec is manifest["spec"]["workerGroupSpecs"][0]["template"]["spec"]


@pytest.mark.parametrize(
    ("fields", "replicas", "pods"),
    [
        ({}, 0, 0),
        ({"replicas": 3}, 3, 3),
        ({"replicas": 1, "minReplicas": 2}, 2, 2),
        ({"replicas": 9, "maxReplicas": 4, "numOfHosts": 2}, 4, 8),
        ({"replicas": 3, "minReplicas": 2, "suspend": True}, 0, 0),
    ],
)
def test_a_group_wants_its_replicas_within_its_bounds(fields, replicas, pods):
    [group] = spec_of({f"{WORKERS}.{name}": value for name, value in fields.items()}).worker_group_specs
    assert (group.desired_replicas, group.desired_pods) == (replicas, pods)


@pytest.mark.parametrize(
    ("changes", "suspended"),
    [({}, False), ({"spec.suspend": True}, True), ({"spec.suspend": False, "spec.idleSuspend": True}, True)],
)
def test_either_suspend_field_suspends(changes, suspended):
    assert spec_of(changes).suspended is suspended


@pytest.mark.parametrize(
    ("text", "version", "recent"),
    [
        ("2.53.0", (2, 53, 0), True),
        ("v2.53", (2, 53, 0), True),
        ("2.100.1-py312-gpu", (2, 100, 1), True),
        ("3.0.0.dev0", (3, 0, 0), True),
        ("2.9.3", (2, 9, 3), False),
        ("nightly", None, False),
        ("3", None, False),
    ],
)
def test_a_ray_version_is_read_from_the_start_of_the_text(text, version, recent):
    spec = spec_of({"spec.rayVersion": text})
    assert (spec.parsed_ray_version, spec.ray_at_least(2, 53)) == (version, recent)


@pytest.mark.parametrize(
    ("pace", "replicas", "may_surge", "limits"),
    [
        ({}, 10, True, (2, 3)),
        ({}, 1, True, (0, 1)),
        ({}, 1, False, (1, 0)),
        ({"maxUnavailable": 0, "maxSurge": 2}, 10, True, (0, 2)),
        ({"maxUnavailable": "1%", "maxSurge": "0%"}, 10, True, (1, 0)),
    ],
)
def test_a_rolling_update_rounds_as_a_deployment_does(pace, replicas, may_surge, limits):
    assert RollingUpdate.model_validate(pace).limits(replicas, may_surge=may_surge) == limits


def test_printing_a_spec_shows_no_redis_secret():
    options = {"redisAddress": "redis://:hunter2@redis", "redisPassword": {"value": "hunter2"}}
    assert "hunter2" not in repr(spec_of({"spec.gcsFaultToleranceOptions": options}))
