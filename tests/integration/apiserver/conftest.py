import base64
import socket
import threading
from contextlib import suppress

import pytest
import yaml

from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.images import CHECKOUT
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.objects import Meta, owner_reference
from raycontroller.kube.resources import PODS, SECRETS, SERVICE_ACCOUNTS, SERVICES, Resource
from tests import api_bodies as bodies
from tests.fake_ray.dashboard import FakeDashboard
from tests.integration.apiserver.rig import EDITOR, POD_IP, admin_of, install, server

ENDPOINTS = Resource("v1", "Endpoints", "endpoints")
TOKEN = "ray-token"


class PodNetwork:
    """Kubernetes' proxy refuses loopback, so it gets a tunnel that leads every Pod address to `target`."""

    def __init__(self, directory):
        self.target = None
        self._listener = socket.create_server(str(directory / "pods.sock"), family=socket.AF_UNIX)
        tunnel = {
            "proxyProtocol": "HTTPConnect",
            "transport": {"uds": {"udsName": str(directory / "pods.sock")}},
        }
        config = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": tunnel}],
        }
        (directory / "egress.yaml").write_text(yaml.safe_dump(config))
        self.flag = f"--egress-selector-config-file={directory / 'egress.yaml'}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._connect, args=self._listener.accept()[:1], daemon=True).start()

    def _connect(self, near):
        with near, suppress(OSError), socket.create_connection(self.target) as far:
            near.recv(2**16)
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=self._copy, args=(near, far), daemon=True).start()
            self._copy(far, near)

    @staticmethod
    def _copy(source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="session")
def pod_network(tmp_path_factory):
    network = PodNetwork(tmp_path_factory.mktemp("net"))
    yield network
    network.close()


@pytest.fixture(scope="session")
def plane(pod_network):
    """No controller runs, so what a test stores stays as it is."""
    with ControlPlane(apiserver_flags=[pod_network.flag], crds=CHECKOUT / "config" / "crd") as plane:
        install(plane)
        yield plane


@pytest.fixture
async def admin(plane):
    async with admin_of(plane) as admin:
        yield admin


@pytest.fixture
async def api(plane, admin):
    """An editor in a namespace with the template `small`.

    The server has the administrator's certificate, so a call that used it would pass where it must not.
    """
    async with server(plane.kubeconfig, admin.namespace, await admin.token(EDITOR)) as caller:
        (await caller("POST", "compute_templates", bodies.template())).ok()
        yield caller


@pytest.fixture
async def ray(api, admin, pod_network):
    """The dashboard of a ready cluster named demo, which asks for a token."""
    (await api("POST", "clusters", bodies.cluster())).ok()
    cluster = await admin.patch(RAY_CLUSTERS, "demo", status={"state": "ready", "head": {"podName": "head"}})
    await admin.create(SERVICE_ACCOUNTS, "default")
    await admin.create(SECRETS, "demo", data={"auth_token": base64.b64encode(TOKEN.encode()).decode()})
    token = {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": "demo", "key": "auth_token"}}}
    owners = {"ownerReferences": [owner_reference(RAY_CLUSTERS, Meta.of(cluster))]}
    await admin.create(
        PODS, "head", metadata=owners, spec={"containers": [{"name": "ray", "image": "ray", "env": [token]}]}
    )
    await admin.patch(PODS, "head", status={"podIP": POD_IP})
    ports = [{"name": "dashboard", "port": 8265}]
    await admin.create(
        SERVICES, "demo-head-svc", {"app.kubernetes.io/name": "kuberay"}, spec={"ports": ports}
    )
    address = {"ip": POD_IP, "targetRef": {"kind": "Pod", "namespace": admin.namespace, "name": "head"}}
    await admin.create(ENDPOINTS, "demo-head-svc", subsets=[{"addresses": [address], "ports": ports}])
    async with FakeDashboard(token=TOKEN) as dashboard:
        pod_network.target = (dashboard.ip, dashboard.port)
        yield dashboard
