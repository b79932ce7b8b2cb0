import json

from e2e.namespace import Namespace
from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE

INSPECT = """
import json, os, sys
import raycontroller.cli.operator

specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
compiled = {spec.name: os.path.exists(spec.cached) for spec in specs if spec and spec.cached}
assert {"asyncio", "aiohttp", "raycontroller"} <= compiled.keys()
print(json.dumps({
    "root": os.getuid() == 0,
    "writable": not os.statvfs("/").f_flag & os.ST_RDONLY,
    "uncompiled": [name for name, found in compiled.items() if not found],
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
