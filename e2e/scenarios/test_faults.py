"""A seeded few of the fault points, and the proof that the harness can fail. `make faults` tries them all."""

import json
import subprocess
import sys

from e2e.faults.faults import OF_A_WATCH, OF_A_WRITE, RECREATE
from e2e.faults.results import HELD
from e2e.faults.safeguards import SAFEGUARDS
from e2e.sandbox.images import CHECKOUT

LIFECYCLES = ("cluster-scale", "job-lost", "service-suspend", "cron-replace")
# A paused leader and a restarted API server take longer than all the rest.
QUICK_FAULTS = (*OF_A_WRITE, *OF_A_WATCH, RECREATE)


def test_faults_break_no_rule_and_each_removed_safeguard_does(root, tmp_path):
    results = tmp_path / "results.jsonl"
    choice = ["--lifecycles", *LIFECYCLES, "--faults", *QUICK_FAULTS, f"--sample={len(QUICK_FAULTS)}"]
    command = [sys.executable, "-m", "e2e.faults", *choice, "--sequences=0", f"--results={results}"]
    assert subprocess.run(command, cwd=CHECKOUT).returncode == 0

    held = [each for each in map(json.loads, results.read_text().splitlines()) if each["verdict"] == HELD]
    assert {f"without {name}" for name in SAFEGUARDS} <= {each["name"] for each in held}
    assert set(QUICK_FAULTS) <= {each["sort"] for each in held}
