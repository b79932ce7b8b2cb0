"""Combines the flags, the config file and the environment into `Settings`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.cli.go_flags import BOOLEANS
from raycontroller.cli.mistakes import BadSetting, advice, nearest, quote
from raycontroller.settings import SOURCES, Settings
lazy from raycontroller.cli.config_file import read_config_file


def read_settings(flags: Mapping[str, Any], environment: Mapping[str, str]) -> tuple[Settings, list[str]]:
    """Returns the settings, and a sentence about each thing that was given but has no effect.

    `flags` holds the command line's values by the name of their setting. An empty value counts as not given.
    """
    values = {name: value for name, value in flags.items() if value not in (None, "")}
    ignored = []
    if values.pop("forced_cluster_upgrade", False):
        ignored.append("--forced-cluster-upgrade has no effect; remove it")
    config = values.pop("config", None)
    if "gates" in values:
        values["gates"] = _gates(values["gates"])
    values = _parsed(_with_zap_defaults(values) | _variables(environment))

    if config:
        from_file, notes = read_config_file(Path(config))
        ignored += notes
        for name, source in SOURCES.items():
            if source.key and name in values:
                del values[name]
                ignored.append(f"--{source.flag} has no effect beside --config; set {source.key} in the file")
        values |= from_file

    settings = Settings(**values)
    _refuse_two_schedulers(settings)
    return settings, ignored


def _gates(text: str) -> frozenset[Gate]:
    known = {gate.value: gate for gate in Gate}
    enabled = dict.fromkeys(DEFAULT_GATES, True)
    for item in filter(str.strip, text.split(",")):
        name, _, value = (part.strip() for part in item.partition("="))
        if name not in known:
            raise BadSetting(f"--feature-gates: unknown gate {quote(name)}; {nearest(name, known)}")
        if value not in BOOLEANS:
            raise BadSetting(f"--feature-gates: {quote(item)}: write {name}=true or {name}=false")
        enabled[known[name]] = BOOLEANS[value]
    return frozenset(gate for gate, on in enabled.items() if on)


def _with_zap_defaults(values: dict[str, Any]) -> dict[str, Any]:
    implied = {"zap_log_level": "debug", "zap_stacktrace_level": "warn"} if values.get("zap_devel") else {}
    if "zap_encoder" in values:
        implied["log_stdout_encoder"] = values["zap_encoder"]
    return values | {name: value for name, value in implied.items() if name not in values}


def _variables(environment: Mapping[str, str]) -> dict[str, str]:
    values = {}
    for name, source in SOURCES.items():
        if source.variable and (text := environment.get(source.variable, "").strip()):
            # KubeRay takes any other word, even "1", for the default, so a guess could change behaviour.
            if Settings.model_fields[name].annotation is bool and text.lower() not in ("true", "false"):
                raise BadSetting(f"{source.variable}={quote(text)}: use true or false")
            values[name] = text
    return values


def _parsed(texts: dict[str, Any]) -> dict[str, Any]:
    try:
        settings = Settings(**texts)
    except ValidationError as error:
        # An implied value repeats the mistake of the zap flag that implies it, which is declared later.
        problem = error.errors()[-1]
        flag, _, variable = SOURCES[str(problem["loc"][0])]
        message = f"{variable or f'--{flag}'}={quote(problem['input'])}: {advice(problem)}"
        # Go's flag package parses numbers and zap's words itself, and exits with the code for bad usage.
        if flag and (problem["type"].endswith("_parsing") or flag.startswith("zap-")):
            raise click.UsageError(message) from error
        raise BadSetting(message) from error
    return {name: getattr(settings, name) for name in texts}


def _refuse_two_schedulers(settings: Settings) -> None:
    sources = [
        SOURCES[name] for name in ("batch_scheduler", "enable_batch_scheduler") if getattr(settings, name)
    ]
    chosen = [f"--{source.flag} ({source.key} in the config file)" for source in sources]
    if Gate.KUBERNETES_WAS in settings.gates:
        chosen.append(f"the gate {Gate.KUBERNETES_WAS}")
    if len(chosen) > 1:
        raise BadSetting(f"{' and '.join(chosen)} each choose a scheduler; keep one")
