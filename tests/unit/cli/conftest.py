from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from raycontroller.cli import run
from raycontroller.cli.main import main
from raycontroller.settings import SOURCES, Settings


@dataclass
class Outcome:
    code: int | None = None
    settings: Settings | None = None
    """What the operator was started with."""
    log_options: dict = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    stdout: str = ""
    stderr: str = ""

    def refusal(self, code=1):
        """The one line with which the command refused to start."""
        assert (self.code, self.settings, self.stdout) == (code, None, "")
        [line] = self.stderr.splitlines()
        return line


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line up to the point where the operator would start."""

    def invoke(*args, **environment):
        outcome = Outcome()

        def start(settings):
            outcome.settings = settings
            return 0

        with monkeypatch.context() as patch, capture_logs() as logged, pytest.raises(SystemExit) as exited:  # noqa: PT012
            patch.setattr(run, "operator", SimpleNamespace(run=start))
            patch.setattr(run, "configure_logs", outcome.log_options.update)
            for variable in filter(None, (source.variable for source in SOURCES.values())):
                patch.setenv(variable, environment.get(variable, ""))
            main(args)
        outcome.code = exited.value.code
        outcome.warnings = [entry["event"] for entry in logged]
        outcome.stdout, outcome.stderr = capsys.readouterr()
        return outcome

    return invoke
