"""Environment variables."""

from collections.abc import Iterable

from raycontroller.apiserver.errors import invalid
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.wire.cluster_spec import EnvironmentVariables, EnvValueFrom, Source
from raycontroller.kube.objects import Manifest

# Kubernetes' names for the source, and for our `name` and `key` in it.
_SELECTORS = {
    Source.CONFIGMAP: ("configMapKeyRef", "name", "key"),
    Source.SECRET: ("secretKeyRef", "name", "key"),
    Source.RESOURCEFIELD: ("resourceFieldRef", "containerName", "resource"),
    Source.FIELD: ("fieldRef", "", "fieldPath"),
}
_WHOLE_SOURCES = {Source.CONFIGMAP: "configMapRef", Source.SECRET: "secretRef"}


def variables(given: EnvironmentVariables, field: str) -> dict[str, Manifest]:
    """Entries of `env`, by name. They are sorted, since a new order would replace a service's cluster."""
    for name in (*given.values, *given.values_from):
        if not (name and name.isascii() and name.isprintable()) or "=" in name:
            raise invalid(field, f"{name[:100]!r} is not a variable's name; use printable ASCII without '='")
    for name in given.values.keys() & given.values_from.keys():
        raise invalid(f"{field}.valuesFrom.{name}", "is also in values; keep one")
    return {name: {"name": name, "value": value} for name, value in sorted(given.values.items())} | {
        name: {"name": name, "valueFrom": _value_from(given.values_from[name], f"{field}.valuesFrom.{name}")}
        for name in sorted(given.values_from)
    }


def variables_and_sources(given: EnvironmentVariables, field: str) -> Manifest:
    """`env` and `envFrom`, for a container that takes a ConfigMap or Secret whole."""
    whole = {name: each for name, each in given.values_from.items() if each.source in _WHOLE_SOURCES}
    for name in (name for name, each in whole.items() if not each.name):
        raise invalid(f"{field}.valuesFrom.{name}.name", "is required")
    single = {name: each for name, each in given.values_from.items() if name not in whole}
    sources = sorted({(each.name, _WHOLE_SOURCES[each.source]) for each in whole.values()})
    return {
        "env": list(variables(given.model_copy(update={"values_from": single}), field).values()) or None,
        "envFrom": [{kind: {"name": name}} for name, kind in sources] or None,
    }


def environment_reply(env: Iterable[Manifest], env_from: Iterable[Manifest] = ()) -> Manifest:
    values, values_from = {}, {}
    for entry in env:
        if "valueFrom" not in entry:
            values[entry["name"]] = entry.get("value", "")
            continue
        for source, (selector, name, key) in _SELECTORS.items():
            if found := entry["valueFrom"].get(selector):
                reference = {"source": source, "name": found.get(name), "key": found.get(key)}
                values_from[entry["name"]] = sparse(reference)
    for entry in env_from:
        for source, kind in _WHOLE_SOURCES.items():
            if name := entry.get(kind, {}).get("name"):
                taken = name in values or name in values_from
                values_from[f"{name}.{kind}" if taken else name] = sparse({"source": source, "name": name})
    return sparse({"values": values, "valuesFrom": values_from})


def _value_from(given: EnvValueFrom, field: str) -> Manifest:
    if given.source in _WHOLE_SOURCES and not given.name:
        raise invalid(f"{field}.name", "is required")
    if not given.key:
        raise invalid(f"{field}.key", "is required")
    selector, name, key = _SELECTORS[given.source]
    return {selector: {key: given.key} | ({name: given.name} if name and given.name else {})}
