import json
import os
import subprocess
import sys

import pytest
import yaml

from raycontroller import __version__

WITH_A_STAND_IN_OPERATOR = """
import sys, types
sys.modules["raycontroller.cli.operator"] = types.SimpleNamespace(run=lambda settings: {result})
from raycontroller.cli.main import main
try:
    main()
finally:
    print(*sys.modules)
"""


def process(*args, result="0", **environment):
    script = WITH_A_STAND_IN_OPERATOR.format(result=result)
    return subprocess.run(
        [sys.executable, "-c", script, *args], capture_output=True, text=True, env=os.environ | environment
    )


def test_the_version_is_printed(command):
    assert command("--version").stdout == f"raycontroller {__version__}\n"


@pytest.mark.parametrize("flag", ["-h", "-help", "--help"])
def test_help_lists_flags_with_their_defaults(command, flag):
    outcome = command("run", flag)
    assert outcome.code == 0
    assert "--metrics-addr HOST:PORT" in outcome.stdout
    assert "[default: :8080]" in " ".join(outcome.stdout.split())


def test_an_unknown_command_gets_one_line(command):
    assert "'start'" in command("start").refusal(2)


def test_printed_and_written_crds_are_the_same(command, tmp_path):
    printed = list(yaml.safe_load_all(command("crds").stdout))
    assert command("crds", "--output-dir", str(tmp_path / "new")).stdout == ""
    written = [yaml.safe_load(path.read_text()) for path in (tmp_path / "new").iterdir()]
    assert {crd["kind"] for crd in printed} == {"CustomResourceDefinition"}
    assert sorted(printed, key=str) == sorted(written, key=str)


def test_an_unwritable_crd_directory_gets_one_line(command, tmp_path):
    (tmp_path / "file").touch()
    assert "--output-dir" in command("crds", "--output-dir", f"{tmp_path}/file/crds").refusal()


@pytest.mark.parametrize(("args", "unneeded"), [(["--help"], "pydantic"), (["run", "--qps=x"], "structlog")])
def test_help_and_mistakes_load_little(args, unneeded):
    modules = process(*args).stdout.split()
    assert "click" in modules
    assert not {unneeded, "aiohttp", "kubernetes_asyncio"} & set(modules)


def test_the_operators_result_is_the_exit_code():
    assert process("run", result="3").returncode == 3


def test_a_crash_is_logged_like_everything_else():
    crashed = process("run", result="1 / 0")
    entry = json.loads(crashed.stderr)
    assert (crashed.returncode, entry["level"], entry["error"]) == (1, "panic", "division by zero")


def test_a_log_file_that_cannot_be_opened_gets_one_line(tmp_path):
    refused = process("run", f"--log-file-path={tmp_path}")
    [line] = refused.stderr.splitlines()
    assert refused.returncode == 1
    assert f"cannot open the log file {tmp_path}" in line


def test_the_shell_can_complete_flags():
    words = {"COMP_WORDS": "raycontroller run -zap-devel --wat", "COMP_CWORD": "3"}
    completed = process(_RAYCONTROLLER_COMPLETE="bash_complete", **words)
    assert completed.stdout.splitlines()[0] == "plain,--watch-namespace"


def test_the_operator_loads_no_client_of_a_kubernetes_library():
    code = "import sys, raycontroller.cli.operator; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "raycontroller.kube.quantity" in modules
    assert {"kubernetes_asyncio", "lightkube", "httpx2"}.isdisjoint(modules)
