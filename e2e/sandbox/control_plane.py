"""A real etcd and kube-apiserver with no node. It needs no root, and any number run side by side."""

import base64
import socket
import ssl
import tempfile
import urllib.request
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import trustme
import yaml

from e2e.sandbox.cache import kubernetes_tools
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.processes import Server, Word

LOOPBACK = "127.0.0.1"
SERVICE_NETWORK = "10.96.0.0/16"
API_SERVICE = ("10.96.0.1", "kubernetes", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")


class ControlPlane(Cluster):
    """Use as a context manager: it starts empty, and leaves nothing behind.

    `apiserver_flags` come last and so override ours. `controller_manager` adds the built-in controllers:
    garbage collection, namespaces, quotas, Jobs and the rest. `crds` is a kustomize folder to install before
    they start; kinds that come later get no garbage collection for up to 30 seconds.
    """

    def __init__(
        self,
        *,
        apiserver_flags: Sequence[str] = (),
        controller_manager: bool = False,
        crds: Path | None = None,
        address: str = LOOPBACK,
        directory: Path | None = None,
    ) -> None:
        self.apiserver_flags = list(apiserver_flags)
        self.address = address
        self._controller_manager = controller_manager
        self._crds = crds
        self._given_directory = directory
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_apiserver(self) -> None:
        """Start the API server, always at the same `url` and on the same data, and wait until it is ready."""
        self._apiserver = self.launch(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            # An Endpoints object may not name a loopback address.
            f"--endpoint-reconciler-type={'none' if self.address == LOOPBACK else 'lease'}",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--allow-privileged",
            # The estimate needs watch progress reports, which this etcd does not send.
            "--feature-gates=SizeBasedListCostEstimate=false",
            f"--client-ca-file={self.ca_file}",
            f"--tls-cert-file={self._server_pem}",
            f"--tls-private-key-file={self._server_pem}",
            f"--kubelet-client-certificate={self._admin_pem}",
            f"--kubelet-client-key={self._admin_pem}",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._signing_key}",
            f"--service-account-signing-key-file={self._signing_key}",
            *self.apiserver_flags,
        )
        self._apiserver.wait_until(lambda: self._answers("/readyz"))

    def stop_apiserver(self) -> None:
        """Kill the API server, which breaks every connection to it."""
        self._apiserver.stop()

    def restart_apiserver(self) -> None:
        self.stop_apiserver()
        self.start_apiserver()

    def etcdctl(self, *arguments: str) -> str:
        return self.run("etcdctl", f"--endpoints={self.etcd_url}", *arguments)

    def launch(self, program: Word, *arguments: Word, through: Sequence[Word] = ()) -> Server:
        """Run a program for as long as the control plane lives. It logs to `logs/` in `directory`."""
        log = self.directory / "logs" / f"{Path(program).name}.log"
        server = Server(*self.command(*through, program, *arguments), log=log)
        self._cleanup.callback(server.stop)
        return server

    def _start(self) -> None:
        kubernetes_tools()
        self.directory = self._given_directory or Path(
            self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="control-plane-"))
        )
        (self.directory / "logs").mkdir(exist_ok=True)
        self.port = self._reserve_port()
        self.url = f"https://{self.address}:{self.port}"
        self._write_credentials()
        self._start_etcd()
        self.start_apiserver()
        if self._crds:
            self.kubectl("apply", "-k", self._crds)
            self.wait_for_crds()
        if self._controller_manager:
            self.start_controller_manager()

    def _reserve_port(self) -> int:
        # Bound but not listening, the socket keeps the port from others and still lets our server take it.
        holder = self._cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((self.address, 0))
        return int(holder.getsockname()[1])

    def _write_credentials(self) -> None:
        def write(name: str, pem: trustme.Blob) -> Path:
            pem.write_to_path(self.directory / name)
            return self.directory / name

        def inline(pem: trustme.Blob) -> str:
            return base64.b64encode(pem.bytes()).decode()

        authority = trustme.CA()
        server = authority.issue_cert(self.address, "localhost", *API_SERVICE)
        admin = authority.issue_cert("admin", common_name="admin", organization_name="system:masters")
        self.ca_file = write("ca.crt", authority.cert_pem)
        self._server_pem = write("server.pem", server.private_key_and_cert_chain_pem)
        self._admin_pem = write("admin.pem", admin.private_key_and_cert_chain_pem)
        self._signing_key = write("tokens.key", trustme.CA().private_key_pem)

        cluster = {"server": self.url, "certificate-authority-data": inline(authority.cert_pem)}
        user = {
            "client-certificate-data": inline(admin.cert_chain_pems[0]),
            "client-key-data": inline(admin.private_key_pem),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def _start_etcd(self) -> None:
        self.etcd_url = f"http://{LOOPBACK}:{self._reserve_port()}"
        self.launch(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls=http://{LOOPBACK}:{self._reserve_port()}",
            f"--quota-backend-bytes={8 * 10**9}",
            "--unsafe-no-fsync",
            "--logger=zap",
        )

    def start_controller_manager(self, *flags: str) -> None:
        """For a control plane that began without one. It must run the controller of ServiceAccounts."""
        self.launch(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            f"--root-ca-file={self.ca_file}",
            f"--service-account-private-key-file={self._signing_key}",
            f"--flex-volume-plugin-dir={self.directory / 'volume-plugins'}",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            *flags,
        ).wait_until(lambda: self._answers("/api/v1/namespaces/default/serviceaccounts/default"))

    def _answers(self, path: str) -> bool:
        context = ssl.create_default_context(cafile=self.ca_file)
        context.load_cert_chain(self._admin_pem)
        direct = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        try:
            with direct.open(self.url + path, timeout=5):
                return True
        except OSError:
            return False
