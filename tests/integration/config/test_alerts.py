"""The alert rules, under promtool. test_watching.py checks their series against a real scrape."""

import re

import pytest
import yaml

from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import run
from e2e.sandbox.prometheus import MONITORING, promtool

SPEC = yaml.safe_load((MONITORING / "rules.yaml").read_text())["spec"]
RULES = {rule["alert"]: rule for group in SPEC["groups"] for rule in group["rules"]}
OURS = "ray-system/kuberay-operator"
ALWAYS, NEVER = "1x90", "0x90"
LEADER = "leader_election_master_status"
PASSES, ERRORS = "controller_runtime_reconcile_total", "controller_runtime_reconcile_errors_total"
HEAD, UNREADY = "kuberay_cluster_head_unready", "kuberay_service_unready"
DEGRADED, STALLED = "kuberay_service_condition_degraded", "kuberay_service_condition_stalled"
UPGRADING = "kuberay_service_condition_upgrade_in_progress"
HELD = "kuberay_service_condition_awaiting_promotion"


def series(metric, values=ALWAYS, **labels):
    """`values` has one sample a minute."""
    pairs = ",".join(
        f'{key}="{text}"' for key, text in {"ray_operator": OURS, "instance": "a", **labels}.items()
    )
    return [{"series": f"{metric}{{{pairs}}}", "values": values}]


def resource(metric, values=ALWAYS, **labels):
    """As both replicas export it."""
    labels = {"namespace": "shop", "name": "web", "uid": "1", **labels}
    return series(metric, values, **labels) + series(metric, values, instance="b", **labels)


def passes(errors):
    of = {"controller": "rayjob"}
    return (
        series(ERRORS, errors, **of)
        + series(PASSES, errors, result="error", **of)
        + series(PASSES, "0+50x90", **of)
    )


def queue(values, **labels):
    return [
        each
        for priority in "01"
        for each in series("workqueue_depth", values, controller="rayjob", priority=priority, **labels)
    ]


UP = series("up") + series("up", instance="b")
STANDBY = series(LEADER, NEVER, instance="b")
LED = UP + STANDBY + series(LEADER)
CONTROLLER, WEB = {"controller": "rayjob"}, {"namespace": "shop", "name": "web"}

# The alert, the minute in which it begins to fire, its labels, and the series.
FIRING = {
    "only standbys": ("RayOperatorNoLeader", 5, {}, UP + STANDBY + series(LEADER, NEVER)),
    "every replica is down": ("RayOperatorNoLeader", 5, {}, series("up", NEVER)),
    "only another installation runs": ("RayOperatorNoLeader", 5, {}, series("up", ray_operator="other/one")),
    "a sixth of passes fail": ("RayOperatorReconcileErrors", 16, CONTROLLER, LED + passes("0+10x90")),
    "two priorities add up": ("RayOperatorQueueBacklog", 10, CONTROLLER, LED + queue("60x90")),
    "a head's reason changes": (
        *("RayClusterHeadStuck", 15, WEB),
        LED + resource(HEAD, "1x7 stale", reason="ErrImagePull") + resource(HEAD, "_x8 1x80", reason="Other"),
    ),
    "labels are not honoured": (
        *("RayClusterHeadStuck", 15, {**WEB, "namespace": "ray-system", "exported_namespace": "shop"}),
        LED + resource(HEAD, namespace="ray-system", exported_namespace="shop"),
    ),
    "endpoints are lost": ("RayServiceDown", 2, WEB, LED + resource(UNREADY, reason="ZeroServeEndpoints")),
    "a start never ends": ("RayServiceNotReady", 20, WEB, LED + resource(UNREADY, reason="Initializing")),
    "an application fails": ("RayServiceDegraded", 5, WEB, LED + resource(DEGRADED, condition="true")),
    "another service is held": (
        *("RayServiceUpgradeStuck", 60, WEB),
        LED + resource(UPGRADING, condition="true") + resource(HELD, condition="true", name="api", uid="2"),
    ),
    "an upgrade is given up": (
        *("RayServiceStalled", 10, WEB),
        LED + resource(STALLED, condition="true", reason="ProgressDeadlineExceeded"),
    ),
}

QUIET = {
    "leader election is off": series("up"),
    "a standby takes over": UP + series(LEADER, "1x10 0x80") + series(LEADER, "0x12 1x80", instance="b"),
    "few passes fail": LED + passes("0+1x90"),
    "no pass runs": LED + series(ERRORS, NEVER) + series(PASSES, NEVER),
    "a burst is worked off": LED + queue("5000x5 0x85"),
    "a standby's queue is long": LED + queue("5000x90", instance="b"),
    "a head starts": LED + resource(HEAD, "1x10 stale", reason="PodNotReady"),
    "a head waits for admission": LED + resource(HEAD, reason="SchedulingGated"),
    "a service starts": LED + resource(UNREADY, "1x15 stale", reason="Initializing"),
    "a service is well": LED
    + [s for m in (DEGRADED, STALLED, UPGRADING) for s in resource(m, condition="false")],
    "an upgrade is held": LED + resource(UPGRADING, condition="true") + resource(HELD, condition="true"),
    "a person aborted an upgrade": LED + resource(STALLED, condition="true", reason="UpgradeAborted"),
    "edits are held since the switch": LED + resource(STALLED, condition="true", reason="EditsHeld"),
    "another installation's service fails": LED
    + resource(DEGRADED, condition="true", ray_operator="other/one"),
}


@pytest.fixture
def check(tmp_path):
    def check(inputs, **expectations):
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(SPEC))
        test = {"interval": "1m", "input_series": inputs, **expectations}
        (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test]}))
        assert "SUCCESS" in run(promtool(), "test", "rules", tmp_path / "test.yaml")

    return check


def only(alerts, until):
    """Expects that this many alerts have ever fired by that minute."""
    fired = f'count(count_over_time(ALERTS{{alertstate="firing"}}[{until + 1}m])) or vector(0)'
    return {"expr": fired, "eval_time": f"{until}m", "exp_samples": [{"labels": "{}", "value": alerts}]}


@pytest.mark.parametrize("case", FIRING)
def test_a_lasting_fault_fires_one_alert_that_names_its_subject(case, check):
    name, minute, labels, inputs = FIRING[case]
    rule = RULES[name]
    subject = "shop/web" if "name" in labels else labels.get("controller", OURS)
    annotations = rule["annotations"] | {"summary": re.sub("{{.*}}", subject, rule["annotations"]["summary"])}
    alert = {"exp_labels": {"ray_operator": OURS, **labels, **rule["labels"]}, "exp_annotations": annotations}
    check(
        inputs,
        alert_rule_test=[{"alertname": name, "eval_time": f"{minute}m", "exp_alerts": [alert]}],
        promql_expr_test=[only(0, until=minute - 1), only(1, until=80)],
    )


@pytest.mark.parametrize("case", QUIET)
def test_nothing_fires_when(case, check):
    check(QUIET[case], promql_expr_test=[only(0, until=80)])


def test_every_alert_has_a_firing_case_and_a_runbook():
    assert {name for name, *_ in FIRING.values()} == RULES.keys()
    page = (CHECKOUT / "docs" / "monitoring.md").read_text()
    for name, rule in RULES.items():
        assert rule["annotations"]["runbook"] == f"docs/monitoring.md#{name.lower()}"
        assert f"\n### {name}\n" in page
