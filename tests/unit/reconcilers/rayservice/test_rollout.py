from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raycontroller.api import labels
from raycontroller.api.rayservice import ClusterUpgradeOptions
from raycontroller.dashboard.transport import DashboardError
from raycontroller.kube.objects import format_time
from raycontroller.reconcilers.rayservice.adoption import adoption_stamps
from raycontroller.reconcilers.rayservice.bookkeeping import next_ledger
from raycontroller.reconcilers.rayservice.metrics import GAUGES
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.retirement import Retirement, retirement_of
from raycontroller.reconcilers.rayservice.roles import Roles
from raycontroller.reconcilers.rayservice.rollout import next_step
from raycontroller.reconcilers.rayservice.split import Split, advance, retreat
from raycontroller.reconcilers.rayservice.status import Report, says_the_same
from raycontroller.reconcilers.rayservice.traffic_plan import excludes_head
from tests.service_specs import application, autoscaled, incremental, serve_config
from tests.unit.reconcilers.rayservice.scene import (
    FRESH,
    NEW,
    OLD,
    START,
    after,
    answer,
    blueprint,
    head,
    member,
    observed,
    resource,
)

ACTIVE = member(resource(), OLD)


def step(service, active=ACTIVE, pending=None, *, settings=(), **fields):
    return next_step(
        blueprint(service, **dict(settings)), observed(service, active, pending, **fields), FRESH
    )


def upgrading(pending=(), *, at=0, **spec):
    service = resource("2.61.1", **spec)
    return step(service, pending=member(service, NEW, **dict(pending)), at=at)


def test_a_cluster_that_serves_takes_over():
    assert upgrading().roles == Roles(NEW)


@pytest.mark.parametrize(
    ("pending", "obstacle"),
    [
        ({"has_head": False, "answer": None}, "no running head"),
        ({"answer": DashboardError("it is down")}, "it is down"),
        ({"answer": answer()}, "has not accepted"),
        ({"ledger": {"accepted": None}}, "has not accepted"),
        ({"capacity": 50}, "has not accepted the latest"),
        ({"ray": {"building": True}}, "is DEPLOYING"),
        ({"ray": {"healthy": False}}, "is UNHEALTHY"),
        ({"ray": {"host": "192.0.2.99"}}, "outside the cluster's own Pods"),
        ({"pods": [head(ready=False)]}, "ready for the serve Service"),
        ({"pods": [head(serves="false")]}, "ready for the serve Service"),
    ],
)
def test_no_other_does(pending, obstacle):
    outcome = upgrading(pending)
    assert outcome.roles == Roles(OLD, NEW)
    assert obstacle in outcome.waiting_for


def test_a_cluster_whose_config_was_rolled_back_does_not_take_over():
    accepted = blueprint().serve_config.but(rolled_back=("app",))
    assert "rolled back" in upgrading({"ledger": {"accepted": accepted}}).waiting_for


@pytest.mark.parametrize(
    ("running", "seconds", "active"), [(2, 299, OLD), (2, 300, NEW), (1, 300, OLD), (6, 0, NEW)]
)
def test_warming_ends_at_its_deadline_but_never_below_the_minimum(running, seconds, active):
    pending = {
        "ray": {"autoscaled": 6, "room": running},
        "ledger": {"warm": {"app": {"Model": 6}}, "serving_since": START},
    }
    config = serve_config(application(deployments=autoscaled(least=2)))
    assert upgrading(pending, serveConfigV2=config, at=seconds).roles.active == active


@pytest.mark.parametrize(
    ("seconds", "pending", "is_dropped"),
    [
        (59, {}, False),
        (60, {}, True),
        (60, {"answer": None}, False),
        (60, {"ledger": {"serving_since": after(30)}}, False),
        (60, {"ledger": {"changed_at": after(30)}}, False),
        (90, {"ledger": {"changed_at": after(30)}}, True),
    ],
)
def test_the_deadline_drops_only_a_cluster_known_never_to_have_served_its_config(
    seconds, pending, is_dropped
):
    outcome = upgrading({"ray": {"building": True}, **pending}, progressDeadlineSeconds=60, at=seconds)
    assert bool(outcome.abandonment) == is_dropped


def test_an_application_that_serves_while_it_warms_has_a_config_to_roll_back_to():
    service = resource("2.61.1", serveConfigV2=serve_config(application(deployments=autoscaled())))
    warming = member(service, NEW, ray={"autoscaled": 6, "room": 2}, ledger={"warm": {"app": {"Model": 6}}})
    ledger, _ = next_ledger(blueprint(service), observed(service, ACTIVE, warming), warming, warming.ledger)
    assert ledger.good == {"app": application(deployments=autoscaled())}


@pytest.mark.parametrize("is_rolling_back", [False, True])
def test_kuberay_s_pending_cluster_is_taken_for_the_spec_s_unless_it_is_rolled_back(is_rolling_back):
    rollback = {"type": "RollbackInProgress", "status": str(is_rolling_back)}
    service = replace(resource("2.61.2"), status={"observedGeneration": 1, "conditions": [rollback]})
    theirs = member(resource("2.61.1"), NEW, annotations={labels.OPERATOR_VERSION: "v1.7.0"})
    stamps = adoption_stamps(blueprint(service), observed(service, ACTIVE, theirs), theirs)
    made_for = resource("2.61.1") if is_rolling_back else service
    assert stamps[labels.PODS_HASH] == blueprint(made_for).stamps[labels.PODS_HASH]


def test_an_upgrade_whose_cluster_cannot_be_created_can_be_aborted():
    service = resource("2.61.1", annotations={labels.ABORT: NEW})
    reserved = replace(service, status=Roles(OLD, NEW).fields(incremental=False))
    outcome = next_step(blueprint(service), Observed(reserved, {OLD: ACTIVE}, START), FRESH)
    assert outcome.abandonment.reason == "UpgradeAborted"


def test_the_first_cluster_is_neither_held_nor_dropped():
    service = resource(progressDeadlineSeconds=1, upgradeStrategy={"promotion": "Manual"})
    assert step(service, None, member(service, NEW)).roles == Roles(NEW)
    assert step(service, None, member(service, NEW, ray={"building": True}), at=99).abandonment is None


def test_without_zero_downtime_an_unset_strategy_is_none():
    off = {"enable_zero_downtime": False}
    assert step(resource("2.61.1"), settings=off).roles == Roles(OLD)
    assert step(resource("2.61.1", upgradeStrategy={"type": "NewCluster"}), settings=off).roles == Roles(
        OLD, FRESH
    )


def test_a_first_cluster_that_never_served_is_replaced_under_any_strategy():
    assert step(resource("2.61.1", upgradeStrategy={"type": "None"}), None, ACTIVE).roles == Roles("", FRESH)


def test_an_exclusion_that_comes_with_an_upgrade_spares_the_old_head():
    for version, is_excluded in (("2.61.0", True), ("2.61.1", False)):
        service = resource(version, excludeHeadPodFromServeSvc=True)
        assert excludes_head(blueprint(service), observed(service, ACTIVE), ACTIVE, head()) == is_excluded


def stepwise(version, split, pending=(), **fields):
    old, new, service = (
        resource(each, upgradeStrategy=incremental()) for each in ("2.61.0", "2.61.1", version)
    )
    members = member(old, OLD), member(new, NEW, capacity=split[1], **dict(pending))
    return step(service, *members, split=split, **fields)


def test_traffic_waits_for_the_pending_cluster_and_capacity_for_the_gateway():
    assert stepwise("2.61.1", (100, 50, 0)).roles.split.traffic == 50
    assert stepwise("2.61.1", (100, 50, 0), {"ray": {"room": 0}}).roles.split.traffic == 0
    assert stepwise("2.61.1", (100, 50, 0), stepped_at=START, at=1).roles.split.traffic == 0
    assert stepwise("2.61.1", (100, 0, 0)).roles.split == Split()


def test_a_third_spec_rolls_back_first_and_the_second_spec_cancels_that():
    assert stepwise("2.61.2", (100, 50, 50), {"ray": {"healthy": False}}).roles.split.traffic == 0
    assert stepwise("2.61.2", (100, 50, 0)).rolling_back
    assert not stepwise("2.61.1", (100, 50, 0)).rolling_back
    assert stepwise("2.61.2", (100, 0, 0)).roles == Roles(OLD, FRESH)
    assert stepwise("2.61.0", (100, 50, 0), {"pods": []}).roles == Roles(OLD)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 100), st.integers(1, 100), st.lists(st.booleans(), max_size=60), st.booleans())
def test_traffic_never_exceeds_capacity_and_either_direction_ends(surge, size, detours, forward):
    options = ClusterUpgradeOptions(
        gateway_class_name="any",
        max_surge_percent=surge,
        step_size_percent=min(size, surge),
        interval_seconds=2,
    )
    split = Split()
    for second, direction in enumerate([*detours, *[forward] * 500]):
        before, now = split, after(second)
        split = (advance if direction else retreat)(split, options, now, may_resize=True)
        assert 100 - split.active <= split.traffic <= split.pending
        assert split.active + split.pending <= 100 + surge
        if split.traffic != before.traffic:
            assert abs(split.traffic - before.traffic) <= size
            assert now >= (before.next_move_at(options) or now)
    assert (split.active, split.pending, split.traffic) == ((0, 100, 100) if forward else (100, 0, 0))


@pytest.mark.parametrize(
    ("stamp", "seconds", "state"),
    [
        ("", 0, Retirement.UNDATED),
        ("2026-01-01", 0, Retirement.UNDATED),
        (format_time(START), 37, Retirement.DELAYED),
        (format_time(START), 38, Retirement.WATCHED),
        (format_time(START), 61, Retirement.WATCHED),
        (format_time(START), 62, Retirement.DRAINING),
        (format_time(START), 362, Retirement.OVERDUE),
    ],
)
def test_a_retired_cluster_has_its_delay_and_then_a_bounded_time_to_drain(stamp, seconds, state):
    retired = member(resource(), NEW, annotations={labels.RETIRED_AT: stamp})
    assert retirement_of(retired, observed(resource(), ACTIVE, others=[retired], at=seconds)) == state


def status_with(active):
    seen = observed(resource(), active)
    return Report(seen, blueprint(), step(resource(), active)).status()


def test_a_change_in_the_cluster_s_status_alone_is_not_worth_a_write():
    scaled = replace(ACTIVE, resource=replace(ACTIVE.resource, status={"readyWorkerReplicas": 3}))
    assert status_with(scaled) != status_with(ACTIVE)
    assert says_the_same(status_with(scaled), status_with(ACTIVE))
    assert not says_the_same(
        status_with(member(resource(), OLD, ray={"healthy": False})), status_with(ACTIVE)
    )


def test_an_application_with_an_empty_name_shows_as_default():
    nameless = member(resource(serveConfigV2=serve_config(application(name=""))), OLD)
    assert list(status_with(nameless)["activeServiceStatus"]["applicationStatuses"]) == ["default"]


def test_a_rollback_shows_in_the_metrics():
    accepted = blueprint().serve_config.but(rolled_back=("app",))
    service = replace(resource(), status=status_with(member(resource(), OLD, ledger={"accepted": accepted})))
    assert {gauge.name.removeprefix("kuberay_service_"): gauge.sample(service)[0] for gauge in GAUGES} == {
        "info": {},
        "unready": {"reason": "Initializing"},
        "condition_awaiting_promotion": {"condition": "false"},
        "condition_ready": {"condition": "false"},
        "condition_upgrade_in_progress": {"condition": "false"},
        "condition_degraded": {"condition": "true", "reason": "ApplicationRolledBack"},
        "condition_stalled": {"condition": "false", "reason": ""},
    }
