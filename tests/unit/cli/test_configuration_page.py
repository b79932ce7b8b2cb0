"""docs/configuration.md has a true row for every setting, and for nothing else."""

import re
from pathlib import Path

from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.cli.config_file import KEYS_WITHOUT_EFFECT
from raycontroller.cli.flags import default_text, operator_flags
from raycontroller.settings import SOURCES

PAGE = (Path(__file__).parents[3] / "docs/configuration.md").read_text()


def section(heading):
    return PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def table(heading, columns):
    rows = [line.split("|")[1:] for line in section(heading).splitlines() if line.startswith("| `")]
    return {tuple(cell.strip(" `") for cell in row[:columns]) for row in rows}


def test_every_flag_is_listed_with_its_key_and_default():
    expected = {
        (flag.opts[0], SOURCES[flag.name].key or "", default_text(flag.name))
        if flag.name in SOURCES and flag.name != "gates"
        else (flag.opts[0], "", "")
        for flag in operator_flags()
    }
    assert table("Flags", 3) == expected


def test_every_key_without_a_flag_is_listed():
    keys = {source.key for source in SOURCES.values() if source.key and not source.flag}
    assert table("Config file", 1) == {(key,) for key in keys | set(KEYS_WITHOUT_EFFECT)}


def test_every_variable_is_listed_with_its_default():
    expected = {(source.variable, default_text(name)) for name, source in SOURCES.items() if source.variable}
    assert table("Environment variables", 2) == expected


def test_every_gate_is_listed_with_its_default():
    assert table("Feature gates", 2) == {(gate, "on" if gate in DEFAULT_GATES else "off") for gate in Gate}


def test_the_example_file_is_accepted(command, tmp_path):
    [example] = re.findall(r"```yaml\n(.*?)```", section("Config file"), re.DOTALL)
    (tmp_path / "config.yaml").write_text(example)
    assert command("run", f"--config={tmp_path}/config.yaml").settings.watch_namespaces == (
        "research",
        "serving",
    )
