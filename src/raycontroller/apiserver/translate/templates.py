"""A compute template is stored as a ConfigMap, in the form that KubeRay's API server uses."""

from typing import get_args

import orjson

from raycontroller.api import labels
from raycontroller.api.validation.names import is_label_key, is_label_value
from raycontroller.apiserver.errors import Failure, invalid
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.wire.message import parse
from raycontroller.apiserver.wire.templates import ComputeTemplate, PodToleration
from raycontroller.kube.objects import Manifest
from raycontroller.kube.quantity import parse_quantity
from raycontroller.kube.selectors import Selector

TEMPLATES = Selector(labels.CONFIG_TYPE, ("compute-template",))

_JSON_KEYS = ("extended_resources", "tolerations")
_WORDS = {key: get_args(PodToleration.model_fields[key].annotation) for key in ("operator", "effect")}


def config_map(template: ComputeTemplate, namespace: str) -> Manifest:
    _check(template)
    data = {
        "name": template.name,
        "namespace": namespace,
        "cpu": str(template.cpu),
        "memory": str(template.memory),
        "memory_unit": template.memory_unit or "Gi",
        "gpu": str(template.gpu),
        "gpu_accelerator": template.gpu_accelerator,
        "extended_resources": orjson.dumps(template.extended_resources).decode(),
    }
    if template.tolerations:
        data["tolerations"] = orjson.dumps(_tolerations_as_given(template)).decode()
    own = {TEMPLATES.label: TEMPLATES.values[0], labels.COMPUTE_TEMPLATE: template.name}
    return {"metadata": {"name": template.name, "namespace": namespace, "labels": own}, "data": data}


def read_template(stored: Manifest) -> ComputeTemplate:
    """Raises Failure if someone has damaged the ConfigMap."""
    name, namespace = stored["metadata"]["name"], stored["metadata"]["namespace"]
    data = sparse(stored.get("data") or {})
    try:
        decoded = {key: orjson.loads(data[key]) for key in _JSON_KEYS if key in data}
        if isinstance(tolerated := decoded.get("tolerations"), list):
            decoded["tolerations"] = list(map(_with_known_words, tolerated))
        return parse(ComputeTemplate, data | decoded | {"name": name, "namespace": namespace}, [])
    except (Failure, orjson.JSONDecodeError) as error:
        raise invalid(f"compute template {namespace}/{name}", f"its ConfigMap is damaged: {error}") from None


def template_reply(template: ComputeTemplate) -> Manifest:
    return sparse(template.model_dump() | {"tolerations": _tolerations_as_given(template)})


def size(template: ComputeTemplate) -> dict[str, str]:
    return {"cpu": str(template.cpu), "memory": f"{template.memory}{template.memory_unit or 'Gi'}"}


def devices(template: ComputeTemplate) -> dict[str, str]:
    counts = template.extended_resources | sparse(
        {template.gpu_accelerator or "nvidia.com/gpu": template.gpu}
    )
    return {name: str(count) for name, count in counts.items() if count}


def tolerations(template: ComputeTemplate) -> list[Manifest]:
    defaults = {"operator": "Equal", "effect": "PreferNoSchedule"}
    return [defaults | given for given in _tolerations_as_given(template)]


def _with_known_words(toleration: object) -> object:
    """KubeRay stores any operator and effect, and takes one that it does not know for the default."""
    if not isinstance(toleration, dict):
        return toleration
    return toleration | {key: "" for key, words in _WORDS.items() if toleration.get(key) not in words}


def _tolerations_as_given(template: ComputeTemplate) -> list[Manifest]:
    return [sparse(toleration.model_dump()) for toleration in template.tolerations]


def _check(template: ComputeTemplate) -> None:
    """Refuses now what Kubernetes would refuse in every Pod later."""
    try:
        parse_quantity(size(template)["memory"])
    except ValueError:
        raise invalid("memory", "is too large for its memoryUnit") from None
    names = {f"extendedResources.{name}": name for name in template.extended_resources}
    for field, name in (sparse({"gpuAccelerator": template.gpu_accelerator}) | names).items():
        if not is_label_key(name) or name in size(template):
            raise invalid(field, "is not a resource name, such as nvidia.com/gpu")
    for index, toleration in enumerate(template.tolerations):
        if toleration.operator == "Exists" and toleration.value:
            raise invalid(f"tolerations[{index}].value", "must be empty when the operator is Exists")
        if not is_label_value(toleration.value):
            raise invalid(f"tolerations[{index}].value", "must be the value of a taint")
        if (toleration.key or toleration.operator != "Exists") and not is_label_key(toleration.key):
            raise invalid(f"tolerations[{index}].key", "must be the key of a taint")
