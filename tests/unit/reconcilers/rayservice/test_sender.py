"""The order of the ledger's writes and the PUTs, and what is told of them."""

from contextlib import suppress
from unittest.mock import AsyncMock, Mock

import pytest

from raycontroller.api import labels
from raycontroller.dashboard.client import Refusal
from raycontroller.dashboard.serve import ConfigRejected
from raycontroller.reconcilers.rayservice.ledger import Attempt, Ledger
from raycontroller.reconcilers.rayservice.sender import Sender
from raycontroller.runtime.failures import Failure
from tests.service_specs import application, serve_config
from tests.unit.reconcilers.rayservice.scene import OLD, START, answer, blueprint, member, observed, resource

FIRST = blueprint().serve_config


class EndedPut:
    """A cluster whose PUT of `sent` has just ended. Its ledger is stored even by a write that fails."""

    def __init__(self, outcome, sent=FIRST, accepted=None):
        attempt = Attempt(delivery=sent, last_deployed=0)
        self.ledger = Ledger(accepted=accepted, attempt=attempt, sent_at=START)
        self._answer = answer(None if outcome else sent.body)
        self._poller, self.recorder = Mock(written={"deploy": outcome}, writing=None), Mock()

    async def run_pass(self, service, failure=None):
        link = Mock(serve_poller=lambda *_: self._poller)
        writer = Mock(annotate=AsyncMock(side_effect=failure))
        active = member(service, OLD, ledger=dict(self.ledger), answer=self._answer)
        with suppress(Failure):
            sender = Sender(link, writer, self.recorder)
            await sender.sync(blueprint(service), observed(service, active), active)
        for call in writer.annotate.call_args_list:
            self.ledger = Ledger.decode(call.args[1][labels.SERVE_LEDGER])


@pytest.mark.parametrize("outcome", [None, ConfigRejected("no")])
async def test_the_outcome_of_one_put_is_never_taken_for_that_of_the_next(outcome):
    edited, cluster = resource(serveConfigV2=serve_config(application("models:second"))), EndedPut(outcome)
    await cluster.run_pass(edited, Failure("FailedToUpdateRayCluster", "Update", "the reply was lost"))
    unsent = cluster.ledger.attempt
    await cluster.run_pass(edited)
    assert unsent.delivery == blueprint(edited).serve_config
    assert cluster.ledger.attempt == unsent


@pytest.mark.parametrize(
    "put",
    [
        {"outcome": ConfigRejected("Invalid URI htps://me:hunter2@host")},
        {"outcome": Refusal(500, "ValueError: hunter2")},
        {"outcome": None, "accepted": FIRST, "sent": FIRST.but(rolled_back=("app",), cause="hunter2")},
    ],
)
async def test_no_event_has_ray_s_words_since_they_may_quote_the_config(put):
    cluster = EndedPut(**put)
    await cluster.run_pass(resource())
    (warning,) = cluster.recorder.warning.call_args_list
    assert "hunter2" not in warning.args[-1]
    assert "hunter2" in str(cluster.ledger)
