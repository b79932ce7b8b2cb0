"""The file that `--config` names: KubeRay's `Configuration`."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from raycontroller.cli.mistakes import BadSetting, advice, nearest, quote
from raycontroller.cli.pod_defaults import pod_default_problems
from raycontroller.cli.yaml_file import UnreadableFile, read_documents
from raycontroller.settings import SOURCES, Settings

HEADER = {"apiVersion": "config.ray.io/v1alpha1", "kind": "Configuration"}

KEYS_WITHOUT_EFFECT = {
    "logStdoutEncoder": "log_stdout_encoder",
    "logFileEncoder": "log_file_encoder",
    "deleteRayJobAfterJobFinishes": "delete_rayjob_after_job_finishes",
}
"""KubeRay accepts these and ignores them. Each is listed with the setting that its author meant."""

_NAMES = {source.key: name for name, source in SOURCES.items() if source.key} | KEYS_WITHOUT_EFFECT
_KEYS = {name: key for key, name in _NAMES.items()}


def read_config_file(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Returns the values by the name of their setting, and a sentence about each that has no effect."""
    try:
        settings = _parse(read_documents(path))
    except UnreadableFile as error:
        raise BadSetting(f"config file {path}: {error}") from error

    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    ignored = []
    for key, name in KEYS_WITHOUT_EFFECT.items():
        default = Settings.model_fields[name].default
        if values.pop(name, default) != default:
            source = SOURCES[name]
            ignored.append(
                f"{key} in the config file has no effect; use {source.variable or f'--{source.flag}'}"
            )
    return values, ignored


def _parse(documents: list[object]) -> Settings:
    match documents:
        case [dict() as document]:
            pass
        case [_, _, *_]:
            raise UnreadableFile(f"it holds {len(documents)} YAML documents; keep only the Configuration")
        case _:
            header = " and ".join(f"'{key}: {value}'" for key, value in HEADER.items())
            raise UnreadableFile(f"it holds no keys; start it with {header}")

    for key, expected in HEADER.items():
        if (found := document.pop(key, None)) != expected:
            raise UnreadableFile(
                f"{key} is {'missing' if found is None else quote(found)}; set it to {expected}"
            )
    for key in document:
        if key not in _NAMES:
            raise UnreadableFile(f"unknown key {quote(key)}; {nearest(str(key), _NAMES)}")

    given = {_NAMES[key]: value for key, value in document.items() if value not in (None, "")}
    try:
        settings = Settings.model_validate(given, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        name, *steps = problem["loc"]
        where = _KEYS[str(name)] + "".join(f"[{step}]" for step in steps if step != "[key]")
        raise UnreadableFile(f"{where} is {quote(problem['input'])}; {advice(problem)}") from error
    if first := next(pod_default_problems(settings), None):
        raise UnreadableFile(first)
    return settings
