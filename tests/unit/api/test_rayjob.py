import pytest

from raycontroller.api.gates import DEFAULT_GATES
from raycontroller.api.validation import InvalidSpec, parse_job, parse_job_spec
from raycontroller.api.validation.job import salvage_job_spec
from tests.job_specs import by_result, deletion_rule, job_spec, ray_job, selector, submitter
from tests.specs import cluster_spec, head_group

SHARED = {"clusterSelector": selector()}
SIDECAR = {"submissionMode": "SidecarMode"}
SHUTDOWN = {"shutdownAfterJobFinishes": True}
HEAD = "rayClusterSpec.headGroupSpec.template.spec"


def rules(*given):
    return {"deletionStrategy": {"deletionRules": list(given)}}


INVALID = [
    ("submissionMode", {"submissionMode": "Other"}),
    ("runtimeEnvYAML", {"runtimeEnvYAML": "- a"}),
    ("entrypointResources", {"entrypointResources": '{"TPU": "4"}'}),
    ("entrypointNumGpus", {"entrypointNumGpus": -1}),
    ("jobId", {"jobId": "../version"}),
    ("jobId", {"jobId": "why?"}),
    ("jobId", {"jobId": "run-{date}"}),
    ("jobId", {"jobId": "é" * 101}),
    ("rayClusterSpec", {"rayClusterSpec": None}),
    (
        "rayClusterSpec.upgradeStrategy.type",
        {"rayClusterSpec": cluster_spec(upgradeStrategy={"type": "Recreate"})},
    ),
    (
        "rayClusterSpec.authOptions.enableK8sTokenAuth",
        {"rayClusterSpec": cluster_spec(authOptions={"mode": "token", "enableK8sTokenAuth": True})},
    ),
    ("clusterSelector", {"clusterSelector": {"cluster": "a"}}),
    ("clusterSelector", SIDECAR | SHARED),
    ("submitterConfig", SIDECAR | {"submitterConfig": {}}),
    ("submitterPodTemplate", SIDECAR | {"submitterPodTemplate": submitter()}),
    (
        f"{HEAD}.restartPolicy",
        SIDECAR | {"rayClusterSpec": cluster_spec(head=head_group(pod={"restartPolicy": "Always"}))},
    ),
    ("submitterPodTemplate.spec", {"submitterPodTemplate": {}}),
    ("submitterPodTemplate.spec.containers", {"submitterPodTemplate": {"spec": {"containers": []}}}),
    ("backoffLimit", {"backoffLimit": -1}),
    ("backoffLimit", SHARED | {"backoffLimit": 1}),
    ("disruptionBackoffLimit", {"submissionMode": "InteractiveMode", "disruptionBackoffLimit": 1}),
    ("activeDeadlineSeconds", {"activeDeadlineSeconds": 0}),
    ("activeDeadlineSeconds", {"activeDeadlineSeconds": 10**18}),
    ("suspend", {"suspend": True}),
    ("suspend", SHARED | SHUTDOWN | {"suspend": True}),
    ("ttlSecondsAfterFinished", {"ttlSecondsAfterFinished": 1}),
    ("deletionStrategy", {"deletionStrategy": {"onSuccess": {"policy": "DeleteSelf"}}}),
    (
        "deletionStrategy.onFailure.policy",
        SHUTDOWN | {"deletionStrategy": by_result("DeleteSelf", "DeleteNone")},
    ),
    (
        "deletionStrategy.onSuccess.policy",
        SHARED | {"deletionStrategy": by_result("DeleteCluster", "DeleteNone")},
    ),
    ("deletionStrategy.deletionRules", SHUTDOWN | rules(deletion_rule("DeleteSelf"))),
    (
        "deletionStrategy.deletionRules[0].policy",
        {"rayClusterSpec": cluster_spec(enableInTreeAutoscaling=True)}
        | rules(deletion_rule("DeleteWorkers")),
    ),
    (
        "deletionStrategy.deletionRules[1].policy",
        rules(deletion_rule("DeleteSelf"), deletion_rule("DeleteSelf", 5)),
    ),
    (
        "deletionStrategy.deletionRules[1].condition.ttlSeconds",
        rules(deletion_rule("DeleteSelf", 1), deletion_rule("DeleteWorkers", 2)),
    ),
]
VALID = [
    SHARED | SHUTDOWN,
    {"entrypoint": None, "submissionMode": "InteractiveMode"},
    {"entrypoint": None, "submitterPodTemplate": submitter(command=["submit"])},
    rules(deletion_rule("DeleteSelf"), deletion_rule("DeleteCluster", 9, jobDeploymentStatus="Failed")),
]


@pytest.mark.parametrize(("field", "fields"), INVALID, ids=[field for field, _ in INVALID])
def test_a_broken_rule_names_its_field(field, fields):
    with pytest.raises(InvalidSpec) as caught:
        parse_job(ray_job(**fields), DEFAULT_GATES)
    assert (caught.value.field, caught.value.reason) == (f"spec.{field}", "InvalidRayJobSpec")


@pytest.mark.parametrize("fields", VALID)
def test_what_only_looks_like_a_broken_rule_is_valid(fields):
    assert parse_job(ray_job(jobId="kept", **fields), DEFAULT_GATES).job_id == "kept"


def test_a_name_must_leave_room_for_the_clusters_suffix():
    with pytest.raises(InvalidSpec, match="at most 47"):
        parse_job(ray_job("j" * 48), DEFAULT_GATES)


def test_an_embedded_spec_is_reported_under_its_own_field():
    raw = job_spec(**rules(deletion_rule("DeleteSelf")))
    with pytest.raises(InvalidSpec, match=r"^spec\.jobTemplate\.deletionStrategy: needs a feature gate"):
        parse_job_spec(raw, set(), annotations={}, field="spec.jobTemplate")


def test_salvage_keeps_the_sound_fields_that_steer_an_attempt():
    spec = salvage_job_spec(job_spec(suspend=True, backoffLimit="many", activeDeadlineSeconds=5))
    assert (spec.suspend, spec.backoff_limit, spec.active_deadline_seconds) == (False, 0, 5)
