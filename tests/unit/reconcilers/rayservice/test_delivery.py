import json
import random

import pytest

from raycontroller.api.validation import InvalidSpec
from raycontroller.reconcilers.rayservice.adoption import adopted_ledger
from raycontroller.reconcilers.rayservice.delivery import Wish, begin, doubt, next_delivery, reject, review
from raycontroller.reconcilers.rayservice.ledger import Delivery, Ledger
from raycontroller.reconcilers.rayservice.warming import choose_counts, warmed
from tests.service_specs import application, autoscaled, serve_config
from tests.unit.reconcilers.rayservice.scene import START, after, answer, blueprint, resource


def config(*applications, **options):
    return blueprint(resource(serveConfigV2=serve_config(*applications, **options))).serve_config


FIRST, SECOND, BROKEN = config(), config(application("models:second")), config(application("broken:app"))
LATER = after(3600)


def running(delivery):
    return review(Ledger(accepted=delivery, sent_at=START), answer(delivery.body))


def sent(ledger, serve, wanted, now=LATER, **wish):
    return next_delivery(review(ledger, serve), serve, Wish(wanted, **wish), now)


@pytest.mark.parametrize("echoes_id", [True, False])
@pytest.mark.parametrize("state", [{"building": True}, {"healthy": False}, {}])
def test_a_put_whose_reply_was_lost_is_not_repeated_once_it_shows(echoes_id, state):
    ledger = begin(Ledger(), FIRST, answer(), START)
    assert sent(ledger, answer(FIRST.body, echoes_id=echoes_id, **state), FIRST) is None


@pytest.mark.parametrize("echoes_id", [True, False])
def test_a_put_that_does_not_show_is_waited_for_and_then_repeated(echoes_id):
    serve = answer(FIRST.body, echoes_id=echoes_id)
    ledger = doubt(begin(running(FIRST), SECOND, serve, START), "timed out", after(120))
    assert sent(ledger, serve, SECOND, after(125)) is None
    assert sent(ledger, serve, BROKEN, after(125)) is None
    assert sent(ledger, serve, SECOND) == SECOND


def test_a_config_is_sent_again_when_ray_lost_it_or_runs_an_earlier_one():
    assert sent(running(FIRST), answer(), FIRST) == FIRST
    assert sent(running(FIRST), answer(), None) == FIRST
    assert sent(running(SECOND), answer(FIRST.body), SECOND) == SECOND


def test_any_byte_of_the_text_is_a_change():
    commented = blueprint(resource(serveConfigV2=serve_config() + " # again")).serve_config
    assert sent(running(FIRST), answer(FIRST.body), commented) == commented


def test_a_change_of_capacity_waits_for_a_build_and_an_edit_does_not():
    building = answer(FIRST.body, building=True)
    assert sent(running(FIRST), building, FIRST, capacity=50) is None
    assert sent(running(FIRST), building, SECOND) == SECOND
    assert sent(running(FIRST), answer(FIRST.body), FIRST, capacity=50).body["target_capacity"] == 50


def test_a_rejected_config_is_not_sent_again_until_another_was():
    serve = answer(FIRST.body)
    ledger = reject(begin(running(FIRST), SECOND, serve, START), "no")
    assert sent(ledger, serve, SECOND) is None
    assert sent(ledger, answer(), SECOND) == FIRST
    assert begin(ledger, BROKEN, serve, START).rejection is None


def test_a_user_s_own_config_id_is_kept():
    own = config(config_id="release-7")
    assert own.body["config_id"] == "release-7"
    assert sent(running(own), answer(own.body), own) is None


def test_only_an_application_that_ran_is_rolled_back_and_only_once():
    assert sent(Ledger(accepted=BROKEN), answer(BROKEN.body), BROKEN) is None
    ledger = running(FIRST).but(accepted=BROKEN)
    rollback = sent(ledger, answer(BROKEN.body), BROKEN)
    assert (rollback.config, rollback.rolled_back) == (FIRST.config, ("app",))

    failed_too = answer(BROKEN.body | {"config_id": rollback.id})
    assert sent(ledger.but(accepted=rollback), failed_too, BROKEN) is None


def test_a_rollback_does_not_start_another_application_s_build_over():
    edit = config(application("broken:app"), application(name="other"))
    assert sent(running(FIRST).but(accepted=edit), answer(edit.body, building=True), edit) is None


def test_a_cluster_without_a_ledger_keeps_what_ray_runs():
    serve = answer(FIRST.config | {"target_capacity": 100}, building=True)
    assert sent(adopted_ledger(serve, Wish(FIRST)), serve, FIRST) is None
    assert sent(adopted_ledger(serve, Wish(SECOND)), serve, SECOND) == SECOND
    superseded = adopted_ledger(serve, Wish(None))
    assert sent(superseded, serve, None, capacity=80) is None
    assert sent(superseded, answer(), None).config == FIRST.config


def test_a_stored_ledger_opens_in_every_later_release():
    stored = (
        "eJwtjc0KAjEQg99lzit0u1SW3nwAb54UkXE6amH7Q1vxUPrutiIEAkk+UgGJOBY2oCvk8E7EoIHnVbBkc6dVLkqshpWCCSj4"
        "h32OJca4WcJig8+gLxU8ugH2vO+siyGVW8Ty6pkLhresR9WurU2Q2ZdD6Y0Ucr8Tc9dJCP3TueMfTO5/Muw4eNBLa+0LYd83"
        "Rw=="
    )
    ledger = Ledger.decode(stored)
    assert (ledger.accepted.id, ledger.warm, ledger.sent_at) == (
        "raycontroller-775c5bfc5ff6014b82fc",
        {"app": {"Model": 3}},
        START,
    )
    assert ledger.accepted.source == FIRST.source


@pytest.mark.parametrize("text", ["", "not base64", "AAAA", Ledger().encode()[:-4] + "AAAA"])
def test_a_damaged_ledger_counts_as_none(text):
    assert Ledger.decode(text) is None


def test_a_config_too_large_for_a_ledger_is_refused():
    noise = random.Random(0).randbytes(60_000).hex()
    assert isinstance(config(application(args={"data": noise})), InvalidSpec)
    assert isinstance(config(application(args={"data": "x" * 500_000})), Delivery)


def warm_settings(deployments, *, old=None, count=7, **options):
    serve = answer(config(application(deployments=old or autoscaled())).body, autoscaled=count)
    wanted = json.loads(serve_config(application(deployments=deployments), **options))
    deployment = warmed(wanted, choose_counts(serve, wanted))["applications"][0]["deployments"][0]
    return deployment.get("autoscaling_config", {}).get("initial_replicas")


AUTO = [{"name": "Model", "num_replicas": "auto"}]


@pytest.mark.parametrize(
    ("deployments", "options", "initial"),
    [
        (autoscaled(), {}, 7),
        (autoscaled(most=4), {}, 4),
        (autoscaled(least=8), {}, None),
        (autoscaled(initial_replicas=9), {}, 9),
        (autoscaled(most="many"), {}, None),
        (autoscaled(), {"target_capacity": 100}, None),
        (autoscaled(), {"old": [{"name": "Model", "num_replicas": 7}]}, None),
        ([{"name": "Model", "num_replicas": 2}], {}, None),
        ([{"name": "Model"}], {}, None),
        (AUTO, {"old": autoscaled(most=100, target_ongoing_requests=2)}, 7),
        (AUTO, {"old": autoscaled(most=20)}, None),
    ],
)
def test_warming_keeps_to_the_new_bounds_and_never_overrides_the_code(deployments, options, initial):
    assert warm_settings(deployments, **options) == initial


@pytest.mark.parametrize(
    "applications", [None, "text", [1], [{"name": "app", "deployments": [[], {"name": []}]}]]
)
def test_warming_passes_a_malformed_config_on_to_ray(applications):
    malformed = {"applications": applications}
    assert warmed(malformed, choose_counts(answer(FIRST.body), malformed)) == malformed
