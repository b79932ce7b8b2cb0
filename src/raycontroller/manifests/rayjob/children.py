"""The RayCluster, the Job and the Service of a RayJob."""

from copy import deepcopy
from dataclasses import replace

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.rayjob.spec import SubmitterConfig
from raycontroller.api.resources import RAY_JOBS
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import JOBS, SERVICES
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import APP_LABELS, origin_labels, without_empty
from raycontroller.manifests.owned_cluster import owned_cluster
from raycontroller.manifests.rayjob.attempt import Attempt
from raycontroller.manifests.rayjob.submitter import add_environment, add_program, default_container, ticket
from raycontroller.manifests.scheduling import chosen_scheduler
from raycontroller.manifests.scheduling.gang import Gang
from raycontroller.manifests.services import head_service_spec, stable_head_metadata
from raycontroller.settings import Settings


def dashboard_url(cluster: Cluster) -> str:
    return f"{cluster.fqdn}:{cluster.dashboard_port}"


def job_cluster(attempt: Attempt, written: Manifest, settings: Settings) -> Manifest:
    """`written` is `rayClusterSpec` as it is stored."""
    mode, annotations = attempt.spec.submission_mode, {}
    more_labels: dict[str, str] = {labels.SUBMISSION_MODE: mode}
    if mode == "SidecarMode":
        written = deepcopy(written)
        _add_sidecar(attempt, written["headGroupSpec"]["template"]["spec"], settings)
        annotations = {labels.DISABLE_HEAD_RESTART: "true", labels.SUBMITTER_TICKET: ticket(attempt)}
    elif mode == "K8sJobMode" and (scheduler := chosen_scheduler(settings)):
        annotations = dict(scheduler.cluster_annotations(job_gang(attempt, settings)))
        more_labels |= scheduler.cluster_labels(attempt.meta)
    return owned_cluster(
        RAY_JOBS,
        attempt.meta,
        attempt.cluster_name,
        written,
        more_labels=more_labels,
        more_annotations=annotations,
        own_annotations=[labels.SUBMITTER_TICKET],
    )


def submitter_job(attempt: Attempt, cluster: Cluster) -> Manifest:
    spec, url = attempt.spec, dashboard_url(cluster)
    template = deepcopy(spec.submitter_pod_template) or _default_template(cluster)
    pod, container = template["spec"], template["spec"]["containers"][0]
    # A Pod's default is Always, which a Job refuses.
    pod["restartPolicy"] = pod.get("restartPolicy") or "Never"
    annotations = {}
    if not spec.has_own_command:
        add_program(attempt, cluster, container, url)
        annotations[labels.SUBMITTER_TICKET] = ticket(attempt)
    add_environment(attempt, cluster, pod, container, url)

    ours = {labels.APP_CREATED_BY: APP_LABELS[labels.APP_CREATED_BY], **origin_labels(RAY_JOBS, attempt.meta)}
    metadata = template.setdefault("metadata", {})
    metadata["labels"] = metadata.get("labels", {}) | ours | {labels.SUBMITS_TO: cluster.name}
    if scheduler := chosen_scheduler(cluster.settings):
        own = None if spec.cluster_selector else cluster
        scheduler.submitter_marks(attempt.meta, own).put_on(metadata, pod)
    retries = (spec.submitter_config or SubmitterConfig()).backoff_limit
    return attempt.child(
        JOBS,
        {"name": attempt.meta.name, "labels": ours, "annotations": annotations},
        spec={"backoffLimit": retries, "template": template},
    )


def job_service(attempt: Attempt, cluster: Cluster) -> Manifest | None:
    """One name for the head of every attempt. None if the cluster's own Service has that name."""
    metadata = stable_head_metadata(attempt.meta.name, cluster)
    if metadata["name"] == cluster.head_service_name:
        return None
    spec = head_service_spec(cluster)
    # Two Services cannot share an address or a node port, and the cluster's own has them already.
    taken = {"externalIPs", "loadBalancerIP", "healthCheckNodePort"}
    if spec.get("clusterIP") != "None":
        taken |= {"clusterIP", "clusterIPs"}
    spec = {key: value for key, value in spec.items() if key not in taken}
    spec["ports"] = [without_empty(port | {"nodePort": None}) for port in spec["ports"]]
    return attempt.child(SERVICES, metadata, spec=spec)


def job_gang(attempt: Attempt, settings: Settings, live: Cluster | None = None) -> Gang:
    """For an attempt with a cluster of its own. Pass that as `live` once it exists."""
    cluster, spec = live or _planned_cluster(attempt, settings), attempt.spec
    submitter = None
    if spec.submission_mode == "K8sJobMode":
        submitter = (spec.submitter_pod_template or _default_template(cluster))["spec"]
    elif spec.submission_mode == "SidecarMode" and live is None:
        # The live cluster has it in its head's template.
        submitter = {"containers": [default_container(cluster)]}
    return Gang(cluster, attempt.meta, submitter)


def _planned_cluster(attempt: Attempt, settings: Settings) -> Cluster:
    assert attempt.spec.ray_cluster_spec
    return Cluster(replace(attempt.meta, name=attempt.cluster_name), attempt.spec.ray_cluster_spec, settings)


def _default_template(cluster: Cluster) -> Manifest:
    # It runs the head's image, so it needs what pulls that.
    secrets = without_empty({"imagePullSecrets": cluster.head.pod_spec.get("imagePullSecrets")})
    return {"spec": {"containers": [default_container(cluster)], **secrets}}


def _add_sidecar(attempt: Attempt, head: Manifest, settings: Settings) -> None:
    cluster = _planned_cluster(attempt, settings)
    container = default_container(cluster)
    restarts = Gate.SIDECAR_SUBMITTER_RESTART in settings.gates
    if restarts:
        container["restartPolicy"] = "OnFailure"
    address = f"127.0.0.1:{ports.DASHBOARD.of(cluster.head)}"
    add_program(attempt, cluster, container, address, exits_as_job=not restarts)
    add_environment(attempt, cluster, head, container, "")
    head["containers"].append(container)
    head["restartPolicy"] = "Never"
