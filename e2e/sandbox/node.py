"""Process 1 of a sandbox: starts the control plane and the node. When it ends, the kernel ends them all."""

import json
import os
import sys
from pathlib import Path

from e2e.sandbox.cache import node_tools
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.host import CNI_PLUGINS
from e2e.sandbox.images import PAUSE_IMAGE
from e2e.sandbox.isolation import NODE_IP, NODE_NAME, POD_NETWORK, isolate, kubelet_view
from e2e.sandbox.processes import Server, succeeds

CONFIG = Path("/run/config")
CPU_LIMITS = "RAYCONTROLLER_CPU_LIMITS"
"""With this variable set when a sandbox starts, its containers are held to their CPU limits."""


def write_config(name: str, text: str) -> Path:
    path = CONFIG / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def start_containerd(plane: ControlPlane) -> None:
    # Routed links, unlike a bridge, reach Services without the host loading br_netfilter.
    addresses = {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]}
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
    networks = write_config("cni/pods.conflist", json.dumps(network)).parent
    config = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE_IMAGE}"
        restrict_oom_score_adj = true  # Lowering a score takes a capability that root may lack.
        disable_apparmor = true
        disable_hugetlb_controller = true
        cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "{networks}" }}
    """
    containerd = plane.launch("containerd", "--config", write_config("containerd.toml", config))
    containerd.wait_until(lambda: succeeds(plane.run, "ctr", "version"))


def start_kubelet(plane: ControlPlane) -> Server:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(plane.ca_file)}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "cpuCFSQuota": bool(os.environ.get(CPU_LIMITS)),
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "clusterDNS": [NODE_IP],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": "/run/volume-plugins",
        # The host's disk may be nearly full, and an image that was collected cannot be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        # Makes it carry on when it may not raise its own limits.
        "featureGates": {"KubeletInUserNamespace": True},
    }
    return plane.launch(
        "kubelet",
        f"--config={write_config('kubelet.json', json.dumps(config))}",
        f"--kubeconfig={plane.kubeconfig}",
        f"--node-ip={NODE_IP}",
        through=("unshare", "--mount", "--propagation=unchanged", "sh", "-c", kubelet_view(), "sh"),
    )


def start_services(plane: ControlPlane) -> None:
    kubeconfig = f"--kubeconfig={plane.kubeconfig}"
    plane.launch("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
    plane.launch(
        "kube-proxy",
        kubeconfig,
        "--proxy-mode=iptables",
        f"--cluster-cidr={POD_NETWORK}",
        "--iptables-min-sync-period=0s",
        "--iptables-localhost-nodeports=false",
        "--oom-score-adj=0",
        "--conntrack-max-per-core=0",  # The size of that table is a setting of the whole host.
        # These two settings do not exist until a first rule has made the kernel load nf_conntrack.
        "--conntrack-tcp-timeout-established=0s",
        "--conntrack-tcp-timeout-close-wait=0s",
    )
    corefile = f"""
        . {{
            bind {NODE_IP}
            kubernetes cluster.local in-addr.arpa {{
                kubeconfig "{plane.kubeconfig}"
                pods insecure
            }}
        }}
    """
    plane.launch(node_tools() / "coredns", "-conf", write_config("Corefile", corefile))


def main(directory: Path) -> None:
    isolate(directory)
    with ControlPlane(controller_manager=True, address=NODE_IP, directory=directory) as plane:
        start_containerd(plane)
        start_services(plane)
        schedulable = ("wait", f"node/{NODE_NAME}", "--for=condition=Ready", "--timeout=2s")
        start_kubelet(plane).wait_until(lambda: succeeds(plane.kubectl, *schedulable))
        (directory / "ready").touch()
        while True:
            os.wait()  # Orphans, such as containerd's shims, become ours to reap.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
