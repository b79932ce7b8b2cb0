"""Mutual TLS: what cert-manager is asked to issue, and how Pods get it."""

from collections.abc import Iterable

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.api.raycluster.security import TLS_PATH, TLS_VARIABLES, TLS_VOLUME, TLS_WAIT_CONTAINER
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import CERTIFICATES, ISSUERS, SECRETS, Resource
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import append, field_variable, fixed_resources, mount, variable
from raycontroller.manifests.metadata import APP_LABELS, child
from raycontroller.manifests.shell import init_container

# Ray's nodes dial each other by address, and a Pod has none until after its Secret is mounted.
_WAIT = f"""\
until openssl x509 -in {TLS_PATH}/tls.crt -noout -checkip "$POD_IP" | grep -q 'does match'; do
  type openssl >/dev/null || {{ echo "tlsOptions needs openssl in the Ray image"; exit 1; }}
  if (( SECONDS >= ${{report:-10}} )); then
    echo "The certificate does not list $POD_IP after ${{SECONDS}}s"
    report=$(( SECONDS + 30 ))
  fi
  sleep 1
done"""


def issuers(cluster: Cluster) -> list[Manifest]:
    return [
        _child(cluster, ISSUERS, "selfsigned-issuer", {"selfSigned": {}}),
        _child(cluster, ISSUERS, "ca-issuer", {"ca": {"secretName": _authority_secret(cluster)}}),
    ]


def authority_certificate(cluster: Cluster) -> Manifest:
    spec = {
        "isCA": True,
        "commonName": f"ray-ca-{cluster.name}",
        "secretName": _authority_secret(cluster),
        "privateKey": {"algorithm": "RSA", "size": 4096},
        **_lifetime(days=3650, renew_before=30),
        "usages": ["cert sign", "crl sign"],
        "issuerRef": _issuer(cluster, "selfsigned-issuer"),
    }
    return _child(cluster, CERTIFICATES, "ca-certificate", spec)


def node_certificate(cluster: Cluster, node_type: str, addresses: Iterable[str]) -> Manifest:
    """One for the head, and one that all workers share."""
    spec = {
        "secretName": _node_secret(cluster, node_type),
        **_lifetime(days=90, renew_before=15),
        "dnsNames": ["localhost", *([cluster.fqdn.rstrip(".")] if node_type == labels.HEAD else [])],
        "ipAddresses": sorted({"127.0.0.1", *addresses}),
        "usages": ["digital signature", "key encipherment", "server auth", "client auth"],
        "issuerRef": _issuer(cluster, "ca-issuer"),
    }
    return _child(cluster, CERTIFICATES, f"{node_type}-certificate", spec, f"{node_type}-cert")


def empty_secret(certificate: Manifest) -> Manifest:
    """For cert-manager to fill. It goes with the certificate's owner, whereas one of cert-manager's stays."""
    metadata = certificate["metadata"]
    # With --enable-certificate-owner-ref, cert-manager makes the Certificate the controller.
    owners = [owner | {"controller": False} for owner in metadata["ownerReferences"]]
    return {
        "apiVersion": SECRETS.api_version,
        "kind": SECRETS.kind,
        "metadata": {
            "namespace": metadata["namespace"],
            "name": certificate["spec"]["secretName"],
            "ownerReferences": owners,
        },
        "type": "kubernetes.io/tls",
        "data": {"tls.crt": "", "tls.key": ""},
    }


def add_tls(cluster: Cluster, group: GroupSpec, pod: Manifest, container: Manifest) -> None:
    """Lets a container of the group's Pod spec `pod` talk to the GCS and to raylets."""
    if cluster.spec.tls_options.enabled:
        append(container, "env", (variable(name, value) for name, value in TLS_VARIABLES.items()))
        _mount(cluster, group, pod, container)


def add_tls_wait(cluster: Cluster, group: GroupSpec, pod: Manifest) -> None:
    if cluster.spec.tls_options.enabled:
        wait = init_container(cluster, group, TLS_WAIT_CONTAINER, _WAIT)
        wait |= {
            "env": [field_variable("POD_IP", "status.podIP")],
            "resources": fixed_resources("50m", "64Mi"),
        }
        _mount(cluster, group, pod, wait)
        pod["initContainers"] = [wait, *pod.get("initContainers", ())]


def _mount(cluster: Cluster, group: GroupSpec, pod: Manifest, container: Manifest) -> None:
    secret = _node_secret(cluster, labels.WORKER if isinstance(group, WorkerGroupSpec) else labels.HEAD)
    mount(pod, container, {"name": TLS_VOLUME, "secret": {"secretName": secret}}, TLS_PATH, readOnly=True)


def _authority_secret(cluster: Cluster) -> str:
    return f"{cluster.name}-ca-secret-{cluster.meta.uid[:8]}"


def _node_secret(cluster: Cluster, node_type: str) -> str:
    return f"ray-{node_type}-secret-{cluster.name}"


def _issuer(cluster: Cluster, component: str) -> Manifest:
    return {"name": f"ray-{component}-{cluster.name}", "kind": ISSUERS.kind, "group": ISSUERS.group}


def _lifetime(*, days: int, renew_before: int) -> Manifest:
    # Go's spelling, which no client written in it would change.
    return {"duration": f"{24 * days}h0m0s", "renewBefore": f"{24 * renew_before}h0m0s"}


def _child(cluster: Cluster, kind: Resource, component: str, spec: Manifest, short: str = "") -> Manifest:
    own_labels = {**APP_LABELS, labels.APP_COMPONENT: component}
    return child(
        cluster, kind, {"name": f"ray-{short or component}-{cluster.name}", "labels": own_labels}, spec=spec
    )
