"""Runs KubeRay's Go suites in a sandbox, against KubeRay and then against this operator.

It needs root, KUBERAY_BINARY and KUBERAY_CHECKOUT.
"""

import argparse
import re
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from e2e.bench.contenders import DEFAULT, OURS
from e2e.sandbox.cache import progress
from e2e.sandbox.processes import CommandError, SandboxError, run
from e2e.sandbox.sandbox import Sandbox
from e2e.scenarios.operators import Operators, peer_paths
from e2e.suites import offline, verdicts
from raycontroller.kube.resources import CERTIFICATES, ISSUERS
from tests.cert_manager import issuing
from tests.integration.reconcilers.world import install_kind

# These gates and timeouts are those of KubeRay's own runs. SidecarSubmitterRestart needs Kubernetes 1.35.
_GATES = ("RayCronJob", "GCSFaultToleranceEmbeddedStorage", "RayClusterMTLS")
_TIMEOUTS = ("KUBERAY_TEST_TIMEOUT_MEDIUM=5m", "KUBERAY_TEST_TIMEOUT_LONG=10m")
# Most subtests fail in a way that keeps the later ones from running.
_ENDED_ITS_SIBLINGS = "subtest may have called FailNow on a parent test"


@dataclass(frozen=True)
class Test:
    program: Path
    name: str
    results: Path

    def log(self, contender: str) -> Path:
        return self.results / contender / f"{self.name}.log"

    def verdicts(self, contender: str) -> dict[str, str]:
        log = self.log(contender)
        return verdicts.read(self.program.stem, self.name, log.read_text()) if log.exists() else {}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make suites ARGS=", description=__doc__)
    add = parser.add_argument
    add(
        "programs",
        nargs="+",
        type=_path,
        metavar="SUITE.test",
        help="a compiled suite, such as e2erayjob.test",
    )
    add("--files", type=_path, required=True, metavar="FOLDER", help="what the file server offers")
    add("--results", type=_path, required=True, metavar="FOLDER", help="a test with a log in it is not rerun")
    add("--operators", nargs="*", choices=(DEFAULT, OURS), default=(DEFAULT, OURS))
    add("--run", type=re.compile, default="", metavar="PATTERN", help="only tests with such a name")
    add("--ray", default="2.55.0", metavar="VERSION", help="default: %(default)s, as in the suites")
    add("--at-once", type=int, default=2, metavar="N", help="tests side by side; default: %(default)s")
    return parser.parse_args()


def _path(text: str) -> Path:
    return Path(text).resolve()


def _run(test: Test, contender: str, sandbox: Sandbox, ray: str) -> None:
    log = test.log(contender)
    log.parent.mkdir(parents=True, exist_ok=True)
    environment = (
        f"--chdir={peer_paths()[1].parent / 'test' / test.program.stem}",
        f"KUBERAY_TEST_RAY_IMAGE=rayproject/ray:{ray}",
        f"KUBERAY_TEST_RAY_VERSION={ray}",
        f"KUBERAY_TEST_OUTPUT_DIR={log.parent}",
        *_TIMEOUTS,
    )
    flags = ("-test.v", f"-test.run=^{test.name}$", "-test.timeout=40m", "-test.parallel=1")

    def output_without(subtests: list[str]) -> str:
        skipped = "|".join(map(re.escape, subtests))
        try:
            return sandbox.run("env", *environment, test.program, *flags, f"-test.skip=./^({skipped})$")
        except CommandError as error:
            return error.stdout + error.stderr

    with issuing(sandbox) if "TLS" in test.name else nullcontext():
        output = latest = output_without([])
        while _ENDED_ITS_SIBLINGS in latest:
            latest = output_without(re.findall(rf"--- \w+: {test.name}/(\S+)", output))
            output += latest
    log.write_text(output)
    progress(f"{contender}, {test.name}: {' '.join(test.verdicts(contender).values())}")


def _run_all(tests: list[Test], contender: str, options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        sandbox = Sandbox(f"suites-{uuid.uuid4().hex[:8]}")
        sandbox.up(detach=False, memory_gib=6 * options.at_once)
        stack.callback(sandbox.down)
        offline.load_images(sandbox, options.ray)
        stack.enter_context(offline.file_server(sandbox, options.files))
        for kind in (ISSUERS, CERTIFICATES):
            stack.enter_context(install_kind(sandbox, kind))
        operators = Operators(sandbox)
        if contender == OURS:
            operators.upgrade_crds()
        gates = ",".join(f"{gate}=true" for gate in _GATES)
        stack.enter_context(operators.running(contender, f"--feature-gates={gates}"))
        pool = stack.enter_context(ThreadPoolExecutor(options.at_once))
        list(pool.map(lambda test: _run(test, contender, sandbox, options.ray), tests))


def main(options: argparse.Namespace) -> bool:
    tests = [
        Test(program, name, options.results)
        for program in options.programs
        for name in run(program, "-test.list=^Test").split()
        if options.run.search(name)
    ]
    for contender in options.operators:
        if remaining := [test for test in tests if not test.log(contender).exists()]:
            _run_all(remaining, contender, options)
    found = {
        contender: {name: each for test in tests for name, each in test.verdicts(contender).items()}
        for contender in (DEFAULT, OURS)
    }
    for contender, each in found.items():
        print(contender, verdicts.summary(each), sep="\n")
    if verdicts.PASS not in found[DEFAULT].values():
        raise SandboxError(f"No test has passed with {DEFAULT}, so there is nothing to compare with.")
    if worse := verdicts.regressions(found[DEFAULT], found[OURS]):
        print("Pass only with KubeRay, for no listed reason", *worse, sep="\n  ")
    return not worse


if __name__ == "__main__":
    try:
        sys.exit(not main(parse_options()))
    except SandboxError as error:
        sys.exit(str(error))
