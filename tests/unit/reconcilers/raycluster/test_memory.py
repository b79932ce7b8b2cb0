from raycontroller.kube.resources import SERVICES
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.memory import Memory
from raycontroller.settings import Settings
from tests.specs import ray_cluster, stored


def test_reading_a_newer_spec_changes_nothing_under_a_running_pass():
    memory = Memory(Settings(), as_route=False)
    in_use = memory.recall(RayObject.decode(stored(ray_cluster())))
    invalid = RayObject.decode(stored(ray_cluster(workers=[{}]), generation=2))

    assert memory.read_leniently(invalid).name == "demo"
    assert in_use.children[SERVICES]
    assert memory.recall(invalid).history is in_use.history
