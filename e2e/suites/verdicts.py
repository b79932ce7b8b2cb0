"""Reads what Go's tests printed, and sets one operator's verdicts against the other's."""

import re
from collections import Counter
from collections.abc import Mapping

PASS, FAIL, SKIP = "PASS", "FAIL", "SKIP"
Verdicts = Mapping[str, str]
"""By the name of a test, as in `e2erayjob/TestRayJob/Successful_RayJob`."""

LISTED = {
    "TestRayClusterTLSEdgeCases": "Init container TLS configuration",
    "TestRayJob": "RayJob has exceed SubmitterFinishedTimeout",
    "TestDeletionStrategy": "JobDeploymentStatus Failed",
    "TestRayServiceInitializingTimeoutTerminalFailure": "",
    "TestUpdateServeConfigAndRayClusterSpecWithUpgradeDisabled": "",
}
"""The tests for which docs/differences.md gives a reason, each with words from its subtests' names."""


def read(suite: str, test: str, output: str) -> dict[str, str]:
    """A test with subtests counts as those, unless it failed outside them or was cut off."""
    found = {name: verdict for verdict, name in re.findall(r"^ *--- (PASS|FAIL|SKIP): (\S+)", output, re.M)}
    verdict = found.pop(test, FAIL)
    if not found or (verdict == FAIL and FAIL not in found.values()):
        found[test] = verdict
    return {f"{suite}/{name}": each for name, each in found.items()}


def regressions(peer: Verdicts, ours: Verdicts) -> list[str]:
    return [
        name
        for name, verdict in peer.items()
        if verdict == PASS and ours.get(name) != PASS and not _is_listed(name)
    ]


def _is_listed(name: str) -> bool:
    test, _, subtest = name.partition("/")[2].partition("/")
    return test in LISTED and LISTED[test] in subtest.replace("_", " ")


def summary(verdicts: Verdicts) -> str:
    counts = Counter((name.partition("/")[0], verdict) for name, verdict in verdicts.items())
    rows = [
        f"  {suite}: " + ", ".join(f"{counts[suite, each]} {each}" for each in (PASS, FAIL, SKIP))
        for suite in sorted({suite for suite, _ in counts})
    ]
    return "\n".join([*rows, *(f"  {each} {name}" for name, each in verdicts.items() if each != PASS)])
