"""RayJobs on real Ray."""

import json

from e2e.namespace import wait_until

_ASK = """
    import json, os
    from urllib.request import Request, urlopen

    token = os.environ.get("RAY_AUTH_TOKEN")
    headers = {"Authorization": "Bearer " + token} if token else {}
    print(json.dumps(json.load(urlopen(Request("http://127.0.0.1:8265" + %r, None, headers)))))
"""


def ray_job(name, entrypoint, *, on=None, **fields):
    """`on` names an existing cluster."""
    selector = {"clusterSelector": {"ray.io/cluster": on}} if on else {}
    spec = {"entrypoint": entrypoint, **selector, **fields}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": name}, "spec": spec}


def status_of(namespace, name, **wanted):
    """Waits until the status has these fields, and gives up early on a job that ended otherwise."""

    def reached():
        status = namespace.get("rayjob", name).get("status", {})
        if wanted.items() <= status.items():
            return status
        state = status.get("jobDeploymentStatus")
        if state in ("Complete", "Failed", "ValidationFailed") and wanted.get("jobDeploymentStatus") != state:
            raise RuntimeError(f"{name} ended without {wanted}: {status}")
        raise AssertionError(status)

    return wait_until(f"{name} has {wanted}", reached, timeout=240)


def ask_ray(namespace, cluster, path):
    """The dashboard's own answer."""
    return json.loads(namespace.python(cluster, _ASK % path))


def submitter_log(namespace, name):
    namespace.kubectl("wait", "--for=condition=Complete", f"job/{name}", "--timeout=120s")
    return namespace.kubectl("logs", f"job/{name}")
