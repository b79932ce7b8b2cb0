"""Furnishes the sandbox's fresh namespaces, so that nothing inside reaches the outside or marks the host."""

import socket
from pathlib import Path

from e2e.sandbox import cgroups
from e2e.sandbox.control_plane import SERVICE_NETWORK
from e2e.sandbox.processes import run

NODE_NAME = "node"
NODE_IP = "10.245.0.1"
POD_NETWORK = "10.244.0.0/22"
# So that the CPU requests of ordinary manifests fit on a small machine.
PRETENDED_CORES = 32
# The kubelet does not start unless it can write these.
KUBELET_SETTINGS = (
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
)


def isolate(directory: Path) -> None:
    socket.sethostname(NODE_NAME)
    cgroups.mount_as_root()
    _make_files_private(directory)
    _make_network()
    _use_cluster_dns()
    # Volumes that the kubelet mounts must appear in containers. The host is no peer of these mounts.
    run("mount", "--make-rshared", "/")


def _make_files_private(directory: Path) -> None:
    """The node's programs write to fixed paths under /run, /var/log and /var/lib."""
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    run("mount", "--bind", directory / "logs", "/var/log")

    # The rest of /var/lib stays visible, since a home folder, and so the checkout, may be there.
    hosts, ours = Path("/run/host-var-lib"), directory / "var-lib"
    hosts.mkdir()
    run("mount", "--rbind", "/var/lib", hosts)
    for entry in hosts.iterdir():
        if entry.name not in ("cni", "containerd", "kubelet"):
            (ours / entry.name).symlink_to(entry)
    run("mount", "--bind", ours, "/var/lib")


def _make_network() -> None:
    """Both ends of the node's only link are inside, and there is no default route."""
    commands = f"""
        link set lo up
        link add node0 type veth peer name node1
        link set node0 up
        link set node1 up
        address add {NODE_IP}/32 dev node0
        route add {SERVICE_NETWORK} dev node0
    """
    run("ip", "-batch", "-", input=commands.strip())
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def _use_cluster_dns() -> None:
    ours, target = Path("/run/resolv.conf"), Path("/etc/resolv.conf").resolve()
    ours.write_text(f"nameserver {NODE_IP}\n")
    if target.is_relative_to("/run"):
        # With systemd-resolved the file is a link into the /run that is now hidden.
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    run("mount", "--bind", ours, target)


def kubelet_view() -> str:
    """Shell text, for a mount namespace of the kubelet's own, that runs its arguments.

    The kubelet would change kernel settings of the whole host, and count the real cores.
    """
    cpus = Path("/run/cpus")
    for core in range(PRETENDED_CORES):
        topology = cpus / f"cpu{core}" / "topology"
        topology.mkdir(parents=True)
        (topology / "core_id").write_text(str(core))
        (topology / "physical_package_id").write_text("0")
    (cpus / "online").write_text(f"0-{PRETENDED_CORES - 1}")
    return f"""
        set -e
        mount --make-rprivate /proc
        mount --make-rprivate /sys
        mount --bind -o ro /proc/sys /proc/sys
        for setting in {" ".join(KUBELET_SETTINGS)}; do
            scratch=$(mktemp --tmpdir=/run)
            cat /proc/sys/$setting >$scratch
            mount --bind $scratch /proc/sys/$setting
        done
        mount --bind {cpus} /sys/devices/system/cpu
        [ ! -d /sys/devices/system/node ] || mount -t tmpfs tmpfs /sys/devices/system/node
        exec "$@"
    """
