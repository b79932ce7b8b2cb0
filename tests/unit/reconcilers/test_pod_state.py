import pytest

from raycontroller.reconcilers.pods import Pod
from tests.specs import stored

ENDED = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "password=hunter2"}}
RUNNING = {"running": {}}


def state(phase="Running", policy="Always", ray=RUNNING, sidecar=RUNNING, last=None, **status):
    containers = [
        {"name": "a-sidecar", "state": sidecar},
        {"name": "ray", "state": ray, "lastState": last or {}},
    ]
    manifest = {
        "metadata": {"name": "pod"},
        "spec": {"restartPolicy": policy, "containers": [{"name": "ray"}, {"name": "a-sidecar"}]},
        "status": {"phase": phase, "containerStatuses": containers, **status},
    }
    return Pod.decode(stored(manifest)).state


@pytest.mark.parametrize(
    ("case", "dead"),
    [
        ({"phase": "Failed"}, True),
        ({"phase": "Succeeded"}, True),
        ({"policy": "Never", "ray": ENDED}, True),
        ({"policy": "Never", "sidecar": ENDED}, False),
        ({"ray": ENDED}, False),
        ({"phase": "Unknown"}, False),
    ],
)
def test_a_pod_is_dead_only_when_ray_can_never_run_again(case, dead):
    assert (state(**case).death is not None) == dead


@pytest.mark.parametrize(
    ("status", "disrupted"),
    [
        ({"reason": "Evicted"}, True),
        ({"conditions": [{"type": "DisruptionTarget", "status": "True"}]}, True),
        ({"reason": "OutOfcpu"}, False),
    ],
)
def test_eviction_and_preemption_are_not_the_pods_fault(status, disrupted):
    assert state("Failed", **status).death.disrupted == disrupted


@pytest.mark.parametrize(
    "case",
    [{"ray": ENDED}, {"last": ENDED}, {"ray": {"waiting": {"reason": "CrashLoopBackOff"}}, "last": ENDED}],
)
def test_a_crash_reads_the_same_all_round_its_loop_and_quotes_no_log(case):
    assert state(**case).trouble == ("ContainerCrashed", "container ray exited with code 137 (OOMKilled)")


def test_starting_is_no_trouble():
    done = {"name": "init", "ready": True, "state": {"terminated": {"exitCode": 0}}}
    starting = {"waiting": {"reason": "PodInitializing"}}
    assert state("Pending", ray=starting, initContainerStatuses=[done]).trouble is None
