"""Whether a difference is the very one that a row describes, going by the objects around it."""

import re
import shlex

from e2e.compare.chance import owner_of
from e2e.compare.differences import Difference, dig
from e2e.compare.spelling import FIRST, PARAMS
from raycontroller.api import labels
from raycontroller.api.validation.names import is_subdomain
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import AUTH_TOKEN, AUTH_TOKEN_PATH, KUBERNETES_TOKENS
from raycontroller.manifests.names import clip_name


def added(found: Difference) -> bool:
    return found.theirs is None


def dropped(found: Difference) -> bool:
    return found.ours is None


def changed(found: Difference) -> bool:
    return not (added(found) or dropped(found))


def names_its_cluster(found: Difference) -> bool:
    return added(found) and f"RayCluster/{found.ours}" in found.their_objects


def names_its_owner(found: Difference) -> bool:
    owner = owner_of(found.our_object)
    return added(found) and found.ours in (owner.get("kind"), owner.get("name"))


def differs_in_version(found: Difference) -> bool:
    rests = {re.sub("^kuberay_version=[^;]+", "", each or "") for each in (found.theirs, found.ours)}
    return len(rests) == 1


# Commands


def is_drain_timeout(found: Difference) -> bool:
    pod = found.our_object
    is_worker = pod["metadata"]["labels"][labels.NODE_TYPE] == labels.WORKER
    seconds = max(pod["spec"].get("terminationGracePeriodSeconds", 30) - 2, 0) if is_worker else 0
    return added(found) and found.ours == {"value": str(seconds)}


def is_quoted(found: Difference) -> bool:
    if not changed(found):
        return False
    value = found.theirs.removeprefix("=")
    return found.ours == (f"={shlex.quote(value)}" if found.path[-1] == "labels" else f'="{value}"')


# Authentication


def is_generated_secret(found: Difference) -> bool:
    is_ours = found.name == f"Secret/{clip_name(_cluster(found))}" and _lacks_a_token(found)
    return added(found) and is_ours and found.ours["data"].keys() == {"auth_token"}


def reads_the_token(found: Difference) -> bool:
    source = {
        "name": _auth_options(found).get("secretName") or clip_name(_cluster(found)),
        "key": "auth_token",
    }
    return added(found) and _lacks_a_token(found) and found.ours == {"valueFrom": {"secretKeyRef": source}}


# Other children


def is_narrowed_to_its_cluster(found: Difference) -> bool:
    return (found.theirs, found.ours) == (["*"], [_cluster(found)])


def needs_no_resize(found: Difference) -> bool:
    cluster = found.their_objects[f"RayCluster/{_cluster(found)}"]
    return dropped(found) and not dig(cluster, "metadata", "annotations", labels.IN_PLACE_RESIZE)


def admits_submitters(found: Difference) -> bool:
    peer = {"podSelector": {"matchLabels": {labels.SUBMITS_TO: _cluster(found)}}}
    number = (dig(_their_head(found), PARAMS, "dashboard-port") or "=8265")[1:]
    return added(found) and dig(found.ours, "peer") == peer and str(dig(found.ours, "port", "port")) == number


def lets_dns_out(found: Difference) -> bool:
    namespace = dig(found.ours, "peer", "namespaceSelector", "matchLabels", "kubernetes.io/metadata.name")
    return added(found) and (namespace, dig(found.ours, "port", "port")) == ("kube-system", 53)


def serves_a_waiting_job(found: Difference) -> bool:
    job = owner_of(found.our_object).get("name")
    mode = dig(found.our_objects, f"RayJob/{job}", "spec", "submissionMode")
    return added(found) and found.name == f"Service/{job}-head-svc" and mode == "InteractiveMode"


# Status


def follows_from_a_bad_account(found: Difference) -> bool:
    """We find the service invalid, and KubeRay gets no further than its RayCluster."""
    owner = owner_of(found.their_objects.get(found.name, {"metadata": {}})).get("name")
    service = found.our_object or found.our_objects.get(f"RayService/{owner}")
    head = dig(service, "spec", "rayClusterConfig", "headGroupSpec", "template", "spec") or {}
    return not (is_subdomain(head.get("serviceAccountName", "default")) or _their_pods(found))


def still_initializes(found: Difference) -> bool:
    is_starting = found.ours_above(1).get("Ready") == "False: Initializing"
    return is_starting and (found.theirs, found.ours) == ("False: NoPendingCluster", "False: Initializing")


def has_moved_no_traffic(found: Difference) -> bool:
    return dropped(found) and found.ours_above(1).get("trafficRoutedPercent") == 100


def _cluster(found: Difference) -> str:
    """The name of the one that our object is, belongs to, selects or submits to."""
    manifest = found.our_object
    if found.kind == "RayCluster":
        return manifest["metadata"]["name"]
    places = (
        ("metadata", "labels", labels.CLUSTER),
        ("spec", "selector", labels.CLUSTER),
        ("spec", "template", "metadata", "labels", labels.SUBMITS_TO),
    )
    return next(filter(None, (dig(manifest, *place) for place in places)), "")


def _lacks_a_token(found: Difference) -> bool:
    """Ours would hide any other that the head has."""
    own = _their_head(found).get("env", {}).keys() & {AUTH_TOKEN, AUTH_TOKEN_PATH, KUBERNETES_TOKENS}
    return "mode" not in _auth_options(found) and not own


def _auth_options(found: Difference) -> Manifest:
    return dig(found.their_objects, f"RayCluster/{_cluster(found)}", "spec", "authOptions") or {}


def _their_head(found: Difference) -> Manifest:
    """Its Ray container."""
    wanted = {labels.CLUSTER: _cluster(found), labels.NODE_TYPE: labels.HEAD}.items()
    heads = (pod for pod in _their_pods(found) if wanted <= pod["metadata"]["labels"].items())
    return dig(next(heads, {}), "spec", "containers", FIRST) or {}


def _their_pods(found: Difference) -> list[Manifest]:
    return [each for each in found.their_objects.values() if each["kind"] == "Pod"]
