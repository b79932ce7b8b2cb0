import json

from e2e.namespace import Namespace
from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE

INSPECT = """
import json, os, sys
import raycontroller.cli.run

sources = [module for module in list(sys.modules.values()) if getattr(module, "__cached__", None)]
print(json.dumps({
    "root": os.getuid() == 0,
    "writable": not os.statvfs("/").f_flag & os.ST_RDONLY,
    "uncompiled": [module.__name__ for module in sources if not os.path.exists(module.__cached__)],
}))
"""


def in_operator(sandbox, *command):
    return Namespace(sandbox, OPERATOR_NAMESPACE).kubectl(
        "exec", f"deployment/{OPERATOR_NAME}", "--", *command
    )


def test_the_operator_runs_unprivileged_and_precompiled_on_a_read_only_root(sandbox):
    found = json.loads(in_operator(sandbox, "python", "-c", INSPECT))
    assert found == {"root": False, "writable": False, "uncompiled": []}


def test_manager_is_the_run_command(sandbox):
    usage = in_operator(sandbox, "/manager", "--help")
    assert "metrics-addr" in usage
    assert usage == in_operator(sandbox, "raycontroller", "run", "--help")
