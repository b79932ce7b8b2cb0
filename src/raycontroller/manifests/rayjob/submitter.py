"""The container that submits a job, in a Job's Pod or beside the head."""

import hashlib
import json
from functools import cache
from importlib.resources import files

from raycontroller.api.rayjob import SUBMITTER_CONTAINER
from raycontroller.dashboard.jobs import job_path, submission
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.auth import add_auth
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import append, variable
from raycontroller.manifests.rayjob import program
from raycontroller.manifests.rayjob.attempt import Attempt
from raycontroller.manifests.shell import run_script

# Linux takes at most 128 KiB in one argument.
_ARGUMENT_LENGTH = 100_000


def ticket(attempt: Attempt) -> str:
    """Names what a submitter was told to run. The operator permits only the submitter with this ticket."""
    spec = attempt.spec
    order = [attempt.meta.uid, attempt.cluster_name, submission(spec, attempt.job_id)]
    text = json.dumps([*order, spec.submitter_pod_template], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def default_container(cluster: Cluster) -> Manifest:
    ray = cluster.head.ray_container
    return {
        "name": SUBMITTER_CONTAINER,
        **{key: ray[key] for key in ("image", "imagePullPolicy") if key in ray},
        "resources": {
            "limits": {"cpu": "1", "memory": "1Gi"},
            "requests": {"cpu": "500m", "memory": "200Mi"},
        },
    }


def add_program(
    attempt: Attempt, cluster: Cluster, container: Manifest, address: str, *, exits_as_job: bool = False
) -> None:
    """The job travels as data: neither the kubelet nor a shell gets to interpret it."""
    body = submission(attempt.spec, attempt.job_id)
    order = {
        "address": address,
        "path": job_path(attempt.job_id),
        "ticket": ticket(attempt),
        "exits_as_job": exits_as_job,
        "body": body,
    }
    text = json.dumps(order)
    parts = [text[start : start + _ARGUMENT_LENGTH] for start in range(0, len(text), _ARGUMENT_LENGTH)]
    container |= run_script(cluster, 'exec python -c "$0" "$@"')
    # The kubelet reads $(X) as a variable, and $$ as one dollar sign.
    container["args"] += [part.replace("$", "$$") for part in (_source(), *parts)]
    append(container, "env", _supplied_variables(container, text))


def add_environment(attempt: Attempt, cluster: Cluster, pod: Manifest, container: Manifest, url: str) -> None:
    """What a submitter gets, the user's own too."""
    values = {"PYTHONUNBUFFERED": "1", "RAY_DASHBOARD_ADDRESS": url, "RAY_JOB_SUBMISSION_ID": attempt.job_id}
    append(container, "env", (variable(name, value.replace("$", "$$")) for name, value in values.items()))
    add_auth(cluster, pod, container)


def _supplied_variables(container: Manifest, text: str) -> list[Manifest]:
    """Passes on each variable that the job mentions and the template may supply.

    The kubelet resolves these references from `env` and `envFrom` but not from the image, so the program can
    tell the user's variables from the likes of HOME.
    """
    mentioned = {*program.MENTION.findall(text), *(found[1] for found in program.REFERENCE.finditer(text))}
    declared = {entry["name"] for entry in container.get("env", ())}
    prefixes = tuple(source.get("prefix", "") for source in container.get("envFrom", ()))
    names = sorted(name for name in mentioned if name and (name in declared or name.startswith(prefixes)))
    return [variable(program.SUPPLIED + name, f"$({name})") for name in names]


@cache
def _source() -> str:
    return files(__package__).joinpath("program.py").read_text(encoding="utf-8")
