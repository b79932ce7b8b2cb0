"""Ray resources made from the CRDs' schemas: a valid one of each kind, with a few random edits.

A wholly random spec would hardly ever get past the first rule of validation, and so never reach a builder.
"""

import random
from copy import deepcopy
from functools import cache

from raycontroller.api import labels
from raycontroller.api.raycluster.spec import THIS_OPERATOR
from raycontroller.api.schema.kinds import KINDS
from raycontroller.api.schema.structural import structural_schema
from tests.job_specs import job_spec, ray_job, selector, submitter
from tests.service_specs import incremental, ray_service
from tests.specs import ray_cluster

OTHER_NAMESPACE = "elsewhere"

_TEXTS = (
    *("", " ", ".", "..", "a", "a/b", f"../../{OTHER_NAMESPACE}/secrets/a", "a:80", "a?b#c", "%2F", "A_b"),
    *("true", "0", "-1", "25%", "1e99", "$(A)", "'", "a\nb", "é\u2028😀", "²", "x" * 64, "x" * 300),
    *("{}", "[", "a: b", "a: [*a]", '{"a": 1}'),
)
_KEYS = (
    "a",
    "cpu",
    "memory",
    "nvidia.com/gpu",
    "google.com/tpu",
    "resources",
    "port",
    "dashboard-port",
    "..",
)
_QUANTITIES = (0, -1, 2, "500m", "1Gi", ".5", "1n", "1e24", "1e99", "1e.5", "9" * 40)
_NUMBERS = (-1, 0, 1, 2, 100, 8265, 65536, 2**31 - 1, -(2**31))
_OF_EACH_TYPE = ("a", "1", 1, 0.5, True, ["a"], [{}], {"a": 1})
_SIZES = ("replicas", "minReplicas", "numOfHosts")
# What code branches on, and no random text would hit.
_MEANINGFUL = {
    "name": ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "RAY_AUTH_MODE", "dashboard", "serve", "metrics"),
    "namespace": (OTHER_NAMESPACE,),
    "rayVersion": ("2.46.0", "2.61.0-py312"),
    "restartPolicy": ("Never", "Always"),
    "schedule": ("0 0 31 2 *", "*/0 * * * *", "5-1 * * * *", "@every 99999999999h", "@every 2000000h"),
    "timeZone": ("Europe/Paris", "Local"),
}
_ANNOTATIONS = (
    labels.ABORT,
    labels.DISABLE_HEAD_RESTART,
    labels.ENABLE_SERVE_SERVICE,
    labels.EXTERNAL_STORAGE_NAMESPACE,
    labels.FT_ENABLED,
    labels.INITIALIZING_TIMEOUT,
    labels.OVERWRITE_COMMAND,
    labels.PROMOTE,
    labels.SERVE_LEDGER,
)
_CRON_JOB = {
    "apiVersion": "ray.io/v1",
    "kind": "RayCronJob",
    "spec": {"schedule": "@daily", "jobTemplate": job_spec()},
}
_BASES = {
    "RayCluster": (
        ray_cluster(),
        ray_cluster(enableInTreeAutoscaling=True),
        ray_cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}),
    ),
    "RayJob": (
        ray_job(),
        ray_job(submissionMode="SidecarMode"),
        ray_job(submitterPodTemplate=submitter()),
        ray_job(clusterSelector=selector()),
    ),
    "RayService": (ray_service(), ray_service(upgradeStrategy=incremental())),
    "RayCronJob": (_CRON_JOB,),
}


def generate(kind, seed, *, few_pods=False):
    """The same for the same arguments. It has the schema's types, but may break a rule such as uniqueness."""
    chance = random.Random(f"{kind} {seed}")
    base, editor = deepcopy(chance.choice(_BASES[kind])), _Editor(chance, few_pods)
    for _ in range(chance.randint(1, 4)):
        base["spec"] = editor.edit(base["spec"], _schema(kind), "spec")
    annotated = chance.sample(_ANNOTATIONS, chance.choice((0, 0, 1, 2)))
    metadata = {
        "name": f"{kind.lower()}-{seed}",
        "namespace": "default",
        "labels": {"ray.io/gang-scheduling-enabled": chance.choice(("true", "false"))},
        "annotations": {key: chance.choice(("true", chance.choice(_TEXTS))) for key in annotated},
    }
    return base | {"metadata": metadata}


def mistype(manifest, seed):
    """With one value in its spec replaced by one of another type, as v1alpha1 lets in."""
    chance, manifest = random.Random(seed), deepcopy(manifest)
    holder, key = chance.choice(list(_places(manifest["spec"])))
    others = [each for each in _OF_EACH_TYPE if type(each) is not type(holder[key])]
    holder[key] = deepcopy(chance.choice(others))
    return manifest


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@cache
def _schema(kind):
    [spec] = (each.spec for each in KINDS if each.resource.kind == kind)
    return structural_schema(spec)


class _Editor:
    def __init__(self, chance, few_pods):
        self._chance, self._few_pods = chance, few_pods

    def edit(self, value, schema, name):
        """`value`, with one part of it added or replaced."""
        chance = self._chance
        if fields := schema.get("properties"):
            # Mostly along what is there, or few edits would get as deep as a container.
            nested = [key for key, inner in value.items() if isinstance(inner, dict | list)]
            key = chance.choice(nested if nested and chance.random() < 0.65 else list(fields))
            inner = self.edit(value[key], fields[key], key) if key in value else self._make(fields[key], key)
            return value | {key: inner}
        if isinstance(value, list) and value and chance.random() < 0.8:
            at = chance.randrange(len(value))
            return [*value[:at], self.edit(value[at], schema["items"], name), *value[at + 1 :]]
        made = self._make(schema, name)
        return [*value, *made] if isinstance(value, list) and chance.random() < 0.5 else made

    def _make(self, schema, name):
        chance = self._chance
        if fields := schema.get("properties"):
            chosen = [*schema.get("required", ()), *chance.sample(list(fields), min(len(fields), 2))]
            return {key: self._make(fields[key], key) for key in chosen}
        if "additionalProperties" in schema:
            return {key: self._make(schema["additionalProperties"], key) for key in chance.sample(_KEYS, 2)}
        if "items" in schema:
            return [self._make(schema["items"], name) for _ in range(chance.randint(0, 2))]
        return deepcopy(chance.choice(self._choices(schema, name)))

    def _choices(self, schema, name):
        if name == "managedBy":
            # The only other value that is let in leaves a resource to another controller.
            return (THIS_OPERATOR,)
        if schema.get("x-kubernetes-int-or-string"):
            return _QUANTITIES if "pattern" in schema else (*_NUMBERS, *_TEXTS)
        if schema.get("format") == "date-time":
            return ("2026-01-01T00:00:00Z",)
        by_type = {
            "boolean": (True, False),
            "integer": _NUMBERS[:4] if self._few_pods and name in _SIZES else _NUMBERS,
            "number": (-1, 0, 0.5, 1e300),
            "object": ({},),
            "string": self._chance.choice((_TEXTS, _MEANINGFUL.get(name, _TEXTS))),
        }
        return schema.get("enum") or by_type[schema["type"]]
