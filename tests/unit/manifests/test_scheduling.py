import json
from dataclasses import replace

import pytest

from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.validation import InvalidSpec, parse_cluster, parse_job
from raycontroller.kube.objects import Meta
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.manifests.pods import head_pod
from raycontroller.manifests.rayjob.attempt import Attempt
from raycontroller.manifests.rayjob.children import job_cluster, job_gang, submitter_job
from raycontroller.manifests.scheduling import chosen_scheduler
from raycontroller.manifests.scheduling.gang import GANG_LABEL, Gang
from raycontroller.manifests.storage import redis_cleanup_job
from raycontroller.settings import Settings
from tests.job_specs import ray_job, selector, submitter
from tests.specs import head_group, ray_cluster, stored, worker_group
from tests.unit.manifests.built import REDIS, cluster, head, worker

VOLCANO, YUNIKORN, KAI, PLUGINS = (
    {"batch_scheduler": name} for name in ("volcano", "yunikorn", "kai-scheduler", "scheduler-plugins")
)
WAS = {"gates": DEFAULT_GATES | {Gate.KUBERNETES_WAS}}
ALL = [VOLCANO, YUNIKORN, KAI, PLUGINS, WAS]
GANG = {GANG_LABEL: "true"}
TASK_GROUPS = "yunikorn.apache.org/task-groups"
TIER = "volcano.sh/network-topology-highest-tier-allowed"


def asks(**requests):
    return {"resources": {"requests": requests}}


def workers(name="workers", **fields):
    return worker_group(name, **{"container": asks(cpu="500m", memory="512Mi"), "replicas": 4, **fields})


def specs(settings, **fields):
    built = cluster(settings, **fields)
    return [each["spec"] for each in chosen_scheduler(built.settings).objects(Gang(built)).values()]


def job_parts(settings, **fields):
    """A job's attempt, and the cluster that it gets."""
    job, settings = stored(ray_job(**fields)), Settings(**settings)
    attempt = Attempt(Meta.of(job), parse_job(job, DEFAULT_GATES), "id", "job-abcde")
    own = job["spec"].get("rayClusterSpec")
    made = stored(job_cluster(attempt, own, settings) if own else ray_cluster("shared"))
    return attempt, Cluster(Meta.of(made), parse_cluster(made, DEFAULT_GATES), settings)


def added(pod, plain):
    """The fields, labels and annotations that `pod` has and `plain` lacks."""

    def flat(each):
        return each["spec"] | each["metadata"]["labels"] | each["metadata"].get("annotations", {})

    return {key: value for key, value in flat(pod).items() if flat(plain).get(key) != value}


@pytest.mark.parametrize(
    ("settings", "labels", "marks"),
    [
        (
            {"enable_batch_scheduler": True},
            {"volcano.sh/queue-name": "q", "ray.io/priority-class-name": "high"},
            {
                "schedulerName": "volcano",
                "volcano.sh/queue-name": "q",
                "ray.io/priority-class-name": "high",
                "scheduling.k8s.io/group-name": "ray-demo-pg",
                "volcano.sh/task-spec": "workers",
            },
        ),
        (
            YUNIKORN,
            {"yunikorn.apache.org/app-id": "app", "yunikorn.apache.org/queue": "root.q"},
            {"schedulerName": "yunikorn", "applicationId": "app", "queue": "root.q"},
        ),
        (KAI, {"kai.scheduler/queue": "q"}, {"schedulerName": "kai-scheduler", "kai.scheduler/queue": "q"}),
        (PLUGINS, {GANG_LABEL: "False"}, {"schedulerName": "scheduler-plugins-scheduler"}),
        (
            PLUGINS,
            {GANG_LABEL: ""},
            {"schedulerName": "scheduler-plugins-scheduler", "scheduling.x-k8s.io/pod-group": "demo"},
        ),
        (WAS, {}, {}),
        (
            WAS,
            GANG,
            {
                "schedulerName": "default-scheduler",
                "schedulingGroup": {"podGroupName": "demo-cluster"},
                "ray.io/pod-group": "demo-cluster",
            },
        ),
        ({}, GANG, {}),
    ],
)
def test_a_pod_gets_its_schedulers_marks_and_nothing_else(settings, labels, marks):
    assert added(worker(settings=settings, labels=labels), worker()) == marks


@pytest.mark.parametrize("settings", ALL)
def test_a_scheduler_changes_no_hash_and_no_template(settings):
    built = cluster(settings, labels=GANG)
    stamps, plain = head_pod(built)["metadata"]["annotations"], head()["metadata"]["annotations"]
    assert TEMPLATE_HASH in plain
    assert plain.items() <= stamps.items()
    assert built.spec == cluster().spec


@pytest.mark.parametrize("settings", ALL)
def test_the_redis_cleanup_joins_no_gang(settings):
    fields = {"labels": GANG, "gcsFaultToleranceOptions": REDIS}
    assert redis_cleanup_job(cluster(settings, **fields)) == redis_cleanup_job(cluster(**fields))


@pytest.mark.parametrize(
    ("fields", "size", "resources"),
    [
        ({"workers": [workers()]}, 5, {"cpu": "2", "memory": "2Gi"}),
        ({"workers": [workers(maxReplicas=1, numOfHosts=3)]}, 4, {"cpu": "1500m", "memory": "1536Mi"}),
        ({"workers": [workers(suspend=True, minReplicas=2)]}, 1, {}),
        (
            {"workers": [workers(minReplicas=1)], "enableInTreeAutoscaling": True},
            2,
            {"cpu": "500m", "memory": "512Mi"},
        ),
        (
            {
                "head": head_group(
                    container={"resources": {"limits": {"cpu": 2}}}, sidecars=[{"name": "s", **asks(cpu=1)}]
                )
            },
            2,
            {"cpu": "3"},
        ),
    ],
)
def test_a_gang_is_the_pods_that_the_spec_asks_for(fields, size, resources):
    gang = Gang(cluster(**fields))
    assert (gang.size, gang.resources) == (size, resources)


def test_a_gang_does_not_wait_for_pods_that_run_outside_it():
    gang = Gang(cluster(workers=[workers()]), outsiders={"headgroup": 1, "workers": 2})
    assert (gang.size, gang.resources) == (2, {"cpu": "1", "memory": "1Gi"})
    gang = replace(gang, outsiders={"headgroup": 1, "workers": 9})
    assert (gang.size, gang.resources) == (1, {})


def test_volcanos_group_takes_its_options_from_labels():
    labels = {
        "volcano.sh/queue-name": "q",
        "ray.io/priority-class-name": "high",
        "volcano.sh/network-topology-mode": "soft",
        TIER: "0",
    }
    topology = {"mode": "soft", "highestTierAllowed": 0}
    assert specs(VOLCANO, labels=labels) == [
        {"minMember": 2, "queue": "q", "priorityClassName": "high", "networkTopology": topology}
    ]
    with pytest.raises(InvalidSpec, match=f"{TIER}.*whole number"):
        specs(VOLCANO, labels=labels | {TIER: "two"})


@pytest.mark.parametrize(
    ("fields", "cpu"),
    [
        ({}, "500m"),
        ({"submitterPodTemplate": submitter(**asks(cpu="2"))}, "2"),
        ({"submissionMode": "SidecarMode"}, "500m"),
        ({"submissionMode": "HTTPMode"}, None),
    ],
)
def test_a_submitter_adds_its_resources_once_and_no_member(fields, cpu):
    attempt, live = job_parts(VOLCANO, **fields)
    for gang in job_gang(attempt, live.settings), job_gang(attempt, live.settings, live):
        assert (gang.size, gang.resources.get("cpu")) == (1, cpu)


@pytest.mark.parametrize(
    ("settings", "marks"),
    [
        (VOLCANO, {"schedulerName": "volcano", "scheduling.volcano.sh/queue-name": "q"}),
        (YUNIKORN, {"schedulerName": "yunikorn"}),
        (PLUGINS, {"schedulerName": "scheduler-plugins-scheduler"}),
        (WAS, {}),
    ],
)
def test_the_submitter_on_a_shared_cluster_joins_no_gang(settings, marks):
    def template(chosen):
        parts = job_parts(chosen, labels=GANG | {"volcano.sh/queue-name": "q"}, clusterSelector=selector())
        return submitter_job(*parts)["spec"]["template"]

    assert added(template(settings), template({})) == marks


def test_yunikorn_is_told_of_every_group_that_has_a_minimum():
    placed = workers(minReplicas=2, numOfHosts=2, pod={"nodeSelector": {"pool": "a"}})
    pod = head(settings=YUNIKORN, labels=GANG, workers=[placed, workers("elastic")])
    assert pod["metadata"]["annotations"]["yunikorn.apache.org/task-group-name"] == "headgroup"
    assert json.loads(pod["metadata"]["annotations"][TASK_GROUPS]) == [
        {"name": "headgroup", "minMember": 1, "minResource": {}},
        {
            "name": "workers",
            "minMember": 4,
            "minResource": {"cpu": "500m", "memory": "512Mi"},
            "nodeSelector": {"pool": "a"},
        },
    ]


@pytest.mark.parametrize(
    ("annotations", "names"),
    [({}, ["headgroup", "submittergroup"]), ({TASK_GROUPS: '[{"name": "own"}]'}, ["own"])],
)
def test_yunikorn_hears_the_same_from_a_jobs_head_and_its_submitter(annotations, names):
    attempt, live = job_parts(YUNIKORN, labels=GANG, annotations=annotations)
    pods = head_pod(live), submitter_job(attempt, live)["spec"]["template"]
    (told,) = {pod["metadata"]["annotations"][TASK_GROUPS] for pod in pods}
    assert [group["name"] for group in json.loads(told)] == names


def test_workload_aware_scheduling_gets_a_workload_and_a_group_made_from_it():
    policy = {"schedulingPolicy": {"gang": {"minCount": 2}}}
    assert specs(WAS, labels=GANG) == [
        {
            "controllerRef": {"apiGroup": "ray.io", "kind": "RayCluster", "name": "demo"},
            "podGroupTemplates": [{"name": "cluster", **policy}],
        },
        {
            "podGroupTemplateRef": {"workload": {"workloadName": "demo", "podGroupTemplateName": "cluster"}},
            **policy,
        },
    ]


def test_a_jobs_cluster_names_its_volcano_group():
    _, built = job_parts(VOLCANO)
    assert built.meta.annotations["scheduling.k8s.io/group-name"] == "ray-job-pg"


def test_a_jobs_cluster_names_its_yunikorn_queue():
    _, built = job_parts(YUNIKORN, labels={"yunikorn.apache.org/queue": "root.test"})
    assert built.meta.labels["queue"] == "root.test"
