"""Whether two scripts or probes, which each operator writes in its own way, do the same thing."""

import json
import re
from contextlib import suppress

from e2e.compare.differences import Difference, dig
from e2e.compare.spelling import START
from raycontroller.api import labels
from raycontroller.kube.objects import Manifest

_FILE_LIMIT = re.escape("ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}")
_TRAP = "trap 'exit 143' TERM"
_THEIR_LAUNCH = re.compile(rf"(?s)(?:(.*) && )?{_FILE_LIMIT}; {START}")
_OUR_LAUNCH = re.compile(
    rf"(?s)(?:{_TRAP}\n(.*)\n\n\(exit \$\?\) \|\| exit\n)?{_FILE_LIMIT} \|\| true; "
    rf"(?:exec {START}|set -m; {START} & ray=\$!; .*\nwait \$ray)"
)

_OPTION = r' --([a-z-]+) ("(?:\\.|[^"\\])*"|\S+)'
_SUBMISSION = re.compile(
    rf"(?s)ray job submit --address http://(?P<address>\S+)(?: --no-wait)?(?P<options>(?:{_OPTION})*)"
    r" -- (?P<entrypoint>.*?) ;(?: fi ; ray job logs .*)?\Z"
)

_REQUEST = re.compile(r"(?:localhost:|\bget )(\d+) ?(/[\w/-]+)")
_NODE, _RAYLET, _GCS = "/api/healthz", "/api/local_raylet_healthz", "/api/gcs_healthz"
_HANDLERS = ("exec", "httpGet")


def launches_the_same(found: Difference) -> bool:
    """The same set-up, and then `ray start`. Its parameters are compared as fields of their own."""
    theirs, ours = _THEIR_LAUNCH.fullmatch(_only(found.theirs)), _OUR_LAUNCH.fullmatch(_only(found.ours))
    return bool(theirs and ours) and (theirs[1] or "").split() == (ours[1] or "").split()


def is_made_interruptible(found: Difference) -> bool:
    return found.ours == [f"{_TRAP}; {_only(found.theirs)} & wait $!"]


def waits_for_the_same(found: Difference) -> bool:
    address = re.search(r"--address (\S+):(\d+)", _only(found.theirs))
    return bool(address) and f"</dev/tcp/{address[1]}./{address[2]}'" in _only(found.ours)


def checks_the_same_certificate(found: Difference) -> bool:
    file = re.match(r'CERT="(\S+)"', _only(found.theirs))
    return bool(file) and f'x509 -in {file[1]} -noout -checkip "$POD_IP"' in _only(found.ours)


def submits_the_same(found: Difference) -> bool:
    """Our submitter's arguments are a script, its program and then the job, as JSON."""
    command = _SUBMISSION.search(_only(found.theirs))
    if not (command and found.ours):
        return False
    with suppress(ValueError, KeyError):
        order = json.loads("".join(found.ours[2:]).replace("$$", "$"))
        ours = order["body"] | {"entrypoint": order["body"]["entrypoint"].strip()}
        theirs = {"entrypoint": command["entrypoint"]}
        for name, text in re.findall(_OPTION, command["options"]):
            if value := _option_value(name, text):
                theirs[name.removesuffix("-json").replace("-", "_")] = value
        return (command["address"], theirs) == (order["address"], ours)
    return False


def probes_the_same(found: Difference) -> bool:
    """Ours asks all that theirs does, as often and as patiently. Only a startup probe replaces a delay."""
    if not (found.theirs and found.ours):
        return False
    may_hurry = found.path[-1] == "readinessProbe" or "startupProbe" in found.ours_above(1)
    is_hurried = may_hurry and "initialDelaySeconds" not in found.ours
    ignored = (*_HANDLERS, "initialDelaySeconds") if is_hurried else _HANDLERS
    timings = [{k: v for k, v in probe.items() if k not in ignored} for probe in (found.theirs, found.ours)]

    theirs, ours = _requests(found.theirs), _requests(found.ours)
    if dig(found.our_object, "metadata", "labels", labels.NODE_TYPE) == labels.WORKER:
        # On a worker, both paths check the raylet alone.
        theirs = {(port, _RAYLET if path == _NODE else path) for port, path in theirs}
    agents = {port for port, path in theirs if path in (_NODE, _RAYLET)}
    # A head's probe tries the newer path first, and falls back on the older two.
    fallbacks = all(
        path == _GCS or (port in agents and path in (_NODE, _RAYLET)) for port, path in ours - theirs
    )
    return bool(agents) and theirs <= ours and fallbacks and timings[0] == timings[1]


def is_startup_probe(found: Difference) -> bool:
    """It asks what the liveness probe does, and gives Ray as long to start as theirs did."""
    path = (*found.path[:-1], "livenessProbe")
    theirs, ours = (dig(side, found.name, *path) for side in (found.their_objects, found.our_objects))
    if found.theirs or not (theirs and ours):
        return False
    is_same = all(found.ours.get(key) == ours.get(key) for key in _HANDLERS)
    return is_same and _patience(found.ours) >= _patience(theirs)


def _only(args: list[str] | None) -> str:
    return args[0] if args and len(args) == 1 else ""


def _option_value(name: str, text: str) -> object:
    if text.startswith('"'):
        return json.loads(json.loads(text))
    return text if name == "submission-id" else float(text)


def _patience(probe: Manifest) -> int:
    return probe.get("initialDelaySeconds", 0) + probe["periodSeconds"] * probe["failureThreshold"]


def _requests(probe: Manifest) -> set[tuple[str, str]]:
    if "httpGet" in probe:
        return {(str(probe["httpGet"]["port"]), probe["httpGet"].get("path", "/"))}
    return set(_REQUEST.findall(" ".join(dig(probe, "exec", "command") or ())))
