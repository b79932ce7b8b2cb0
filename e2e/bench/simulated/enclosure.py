"""Network and mount namespaces that have no way out, for simulated Pods and Ray."""

import resource

from e2e.sandbox.processes import Word, run


def enclosed(*command: Word) -> list[Word]:
    """The command line that runs `command` there. More flags for `unshare` may come before it."""
    return ["setpriv", "--pdeathsig=KILL", "unshare", "--net", "--mount", *command]


def furnish() -> None:
    """The first thing to do inside."""
    run("ip", "link", "set", "lo", "up")
    # Each simulated head takes four sockets.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
