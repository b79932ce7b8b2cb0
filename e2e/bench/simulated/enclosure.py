"""Network and mount namespaces that have no way out, for simulated Pods and Ray."""

import resource
from pathlib import Path

from e2e.sandbox.cache import kubernetes_tools
from e2e.sandbox.processes import Word, run


def enclosed(*command: Word) -> list[Word]:
    """The command line that runs `command` there. More flags for `unshare` may come before it."""
    kubernetes_tools()  # Nothing can be downloaded inside.
    return ["setpriv", "--pdeathsig=KILL", "unshare", "--net", "--mount", *command]


def furnish() -> None:
    """The first thing to do inside."""
    run("ip", "link", "set", "lo", "up")
    # Each simulated head takes four sockets.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def replace_hosts(folder: Path) -> Path:
    """Only for use inside. Returns a new file in `folder`, which from now on is also /etc/hosts."""
    hosts = folder / "hosts"
    hosts.write_text("127.0.0.1 localhost\n")
    run("mount", "--bind", hosts, "/etc/hosts")
    return hosts
