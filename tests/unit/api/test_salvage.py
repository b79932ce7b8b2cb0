import pytest

from raycontroller.api.validation.cluster import salvage_cluster_spec
from tests.specs import cluster_spec, worker_group


@pytest.mark.parametrize(("workers", "kept"), [([worker_group(), worker_group()], 2), ([{}], 0)])
def test_no_fault_of_a_worker_group_hides_the_head(workers, kept):
    assert len(salvage_cluster_spec(cluster_spec(workers=workers)).worker_group_specs) == kept


@pytest.mark.parametrize("template", [{}, {"spec": {"containers": []}}])
def test_nothing_is_salvaged_without_a_ray_container(template):
    assert salvage_cluster_spec({"headGroupSpec": {"template": template}}) is None
