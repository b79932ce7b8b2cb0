"""The benchmark's own machinery, at a size that says nothing about speed."""

import pytest

from e2e.bench.contenders import CEILING, OURS
from e2e.bench.simulated.trial import Trial
from e2e.sandbox import host


@pytest.fixture(autouse=True)
def prepared(root):
    host.prepare()


@pytest.mark.slow
def test_a_restart_on_a_settled_fleet_writes_nothing():
    figures = Trial("fleet", OURS, shape="odd", scale=0.01, last_figure="restart writes").run(None)
    assert figures["restart writes"] == 0


@pytest.mark.slow
def test_the_ceiling_makes_seven_requests_for_a_cluster_of_four_pods():
    figures = Trial("fleet", CEILING, scale=0.01, last_figure="fleet requests").run(None)
    assert figures["fleet requests"] == 70


@pytest.mark.slow
def test_settled_services_cost_no_write_and_no_log_line():
    figures = Trial("services", OURS, scale=0.02, settled_seconds=5).run(None)
    assert (figures["settled writes"], figures["settled lines"]) == (0, 0)
