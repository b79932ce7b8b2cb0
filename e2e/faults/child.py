"""An operator process. The fork server imports this once, so a start costs a fork and no import."""

import gc
import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from e2e.faults.safeguards import SAFEGUARDS
from raycontroller.cli.main import main
from raycontroller.dashboard.transport import Direct
from raycontroller.runtime import manager, preflight

_PATIENCE = 600

# The command imports these only when it runs.
for _module in ("cli.flags", "cli.sources", "cli.operator", "runtime.logs"):
    import_module(f"raycontroller.{_module}")
# A collection in a child would otherwise copy every page.
gc.freeze()


def operate(flags: list[str], log: Path, without: str | None) -> None:
    """`without` names a safeguard to remove."""
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    # The proxy speaks plain HTTP, and reading the machine's certificates would be much of a start.
    os.environ["SSL_CERT_FILE"] = os.devnull
    _lengthen_timeouts()
    if without:
        SAFEGUARDS[without].remove()
    main(["run", *flags])


def _lengthen_timeouts() -> None:
    """The harness answers for Ray and Kubernetes, and a loaded machine that holds it up is no fault."""
    exchange = Direct.exchange
    Direct.exchange = lambda self, head, call: exchange(self, head, replace(call, timeout=_PATIENCE))
    # Unlike an assignment, these fail if the name is gone.
    patch.object(preflight, "_CONTACT_SECONDS", _PATIENCE).start()
    patch.object(manager, "SYNC_SECONDS", _PATIENCE).start()
