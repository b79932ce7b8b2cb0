"""Submits a RayJob's job once the operator permits it, and prints its log.

This file is passed to `python -c` on the user's Ray image, so it keeps to the standard library of Python 3.8.
Its arguments, joined, are a JSON order. See docs/rayjob.md.
"""

from __future__ import annotations

import base64
import hashlib
import http.client
import itertools
import json
import os
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from shlex import quote
from typing import Any

SUPPLIED = "RAY_JOB_SUPPLIED_"
REFERENCE = re.compile(r"\$(?:\(([A-Za-z_][\w.-]*)\)|\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)
MENTION = re.compile(r"\$\{?([A-Za-z_]\w*)", re.ASCII)
TROUBLE = (OSError, ValueError, KeyError, http.client.HTTPException)
PATIENCE = 120
TRIES = 30
# Ray 2.46 fails on a request without one.
AGENT = {"User-Agent": "raycontroller-submitter"}


def permit_path(ticket: str, session: str) -> str:
    """Where the operator leaves its permission, in the one Ray session that the job is meant for."""
    digest = hashlib.sha256(f"{ticket} {session}".encode()).hexdigest()
    return f"/api/packages/gcs/_ray_pkg_{digest[:32]}.zip"


class Ray:
    def __init__(self, address: str) -> None:
        self.address = address
        self.headers: dict[str, str] = {}
        self.wants_token = False

    def call(self, method: str, path: str, body: object = None) -> tuple[int, str]:
        with closing(http.client.HTTPConnection(self.address, timeout=5 if body is None else 60)) as link:
            headers = {"Content-Type": "application/json", **AGENT, **self.headers}
            link.request(method, path, None if body is None else json.dumps(body), headers)
            reply = link.getresponse()
            return reply.status, reply.read().decode(errors="replace")

    def get(self, path: str) -> Any:
        """None for what Ray does not have."""
        code, text = self.call("GET", path)
        if code in (401, 403) and path == "/api/version":
            sys.exit(f"Ray does not accept the submitter's token: {last_line(text)}")
        if code not in (200, 404):
            raise OSError(f"Ray answered {code} {last_line(text)}")
        return json.loads(text or "{}") if code == 200 else None

    def session(self) -> str:
        # With authentication off Ray refuses a token, and Ray before 2.52 does not know the question.
        self.headers = json.loads(os.environ.get("RAY_JOB_HEADERS") or "{}")
        mode = self.get("/api/authentication_mode")
        self.wants_token = mode is not None and mode["authentication_mode"] != "disabled"
        if self.wants_token:
            self.headers["X-Ray-Authorization"] = f"Bearer {find_token()}"
        return str((self.get("/api/version") or {}).get("session_name", ""))

    def stream(self, path: str) -> Iterator[str]:
        """The messages of a WebSocket. Ray sends each as one frame."""
        host, _, port = self.address.rpartition(":")
        key = base64.b64encode(os.urandom(16)).decode()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers = {"Host": self.address, "Sec-WebSocket-Key": key, **upgrade, **AGENT, **self.headers}
        lines = [f"GET {path} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        with socket.create_connection((host, int(port)), 5) as link, link.makefile("rb") as frames:
            link.sendall("\r\n".join(lines).encode())
            if b" 101 " not in frames.readline():
                return
            while frames.readline().strip():
                pass
            link.settimeout(None)
            while len(start := frames.read(2)) == 2 and start[0] & 15 != 8:
                size = start[1] & 127
                if size > 125:
                    size = int.from_bytes(frames.read(2 if size == 126 else 8), "big")
                payload = frames.read(size)
                if start[0] & 15 == 1 and len(payload) == size:
                    yield payload.decode(errors="replace")


class Log(threading.Thread):
    """Prints each part of the log once, though every new stream starts from its beginning."""

    def __init__(self, ray: Ray, path: str) -> None:
        super().__init__(daemon=True)
        self.ray, self.path, self.printed = ray, path, 0
        self.lock, self.ended = threading.Lock(), threading.Event()

    def run(self) -> None:
        is_last = False
        while not is_last:
            is_last, position = self.ended.is_set(), 0
            with suppress(*TROUBLE):
                for text in self.ray.stream(f"{self.path}/tail"):
                    self.show(position, text)
                    position += len(text)
            self.ended.wait(2)

    def show(self, position: int, text: str) -> None:
        with self.lock:
            say(text[self.printed - position :], end="")
            self.printed = max(self.printed, position + len(text))

    def finish(self) -> None:
        self.ended.set()
        # A stream closes seconds after the job. Fetching the whole log is quicker, unless it is long.
        if self.printed < 2**22:
            with suppress(TypeError, *TROUBLE):
                self.show(0, self.ray.get(self.path)["logs"])
                return
        self.join(PATIENCE)


def find_token() -> str:
    given = os.environ.get("RAY_AUTH_TOKEN", "")
    account = "/var/run/secrets/ray.io/serviceaccount/token"
    usual = account if os.environ.get("RAY_ENABLE_K8S_TOKEN_AUTH") else "$HOME/.ray/auth_token"
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or os.path.expandvars(usual))
    token = (given or (file.read_text() if file.is_file() else "")).strip()
    if not (token and token.isprintable()):
        sys.exit("Ray asks for a token, and RAY_AUTH_TOKEN holds none.")
    return token


def with_variables(body: dict[str, Any]) -> dict[str, Any]:
    """Fills in the variables that the submitter's Pod template supplies, and no others."""
    given = {key[len(SUPPLIED) :]: value for key, value in os.environ.items() if key.startswith(SUPPLIED)}
    # The kubelet leaves a reference as it is if the template does not have that variable.
    values = {name: value for name, value in given.items() if value != f"$({name})"}

    def filled(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: filled(each) for key, each in item.items()}
        if isinstance(item, list):
            return [filled(each) for each in item]
        if isinstance(item, str):
            return REFERENCE.sub(lambda found: values.get(found[1] or found[2] or found[3], found[0]), item)
        return item

    # Shell variables are left to the cluster's shell, so that its quoting holds and a value stays text.
    command = REFERENCE.sub(lambda found: values.get(found[1], found[0]), body["entrypoint"])
    names = sorted(values.keys() & set(MENTION.findall(body["entrypoint"])))
    command = "".join(f"{name}={quote(values[name])}; " for name in names) + command
    return {**filled(body), "entrypoint": command, "submission_id": body["submission_id"]}


def names_local_files(env: dict[str, Any]) -> bool:
    modules = env.get("py_modules")
    places = [env.get("working_dir"), *(modules if isinstance(modules, list) else ())]
    lists = [env.get("pip"), env.get("uv")]
    return (
        any(isinstance(place, str) and "://" not in place for place in places)
        or any(isinstance(each.get("packages") if isinstance(each, dict) else each, str) for each in lists)
        or str(env.get("conda")).endswith((".yml", ".yaml"))
    )


def submit(ray: Ray, body: dict[str, Any]) -> None:
    if names_local_files(body.get("runtime_env", {})):
        # Only Ray's own client can package them. Importing it takes seconds.
        os.environ["RAY_AUTH_MODE"] = "token" if ray.wants_token else "disabled"
        os.environ["RAY_API_SERVER_ADDRESS"] = os.environ["RAY_ADDRESS"] = f"http://{ray.address}"
        client = __import__("ray.job_submission").job_submission.JobSubmissionClient
        try:
            client(f"http://{ray.address}", headers=dict(ray.headers)).submit_job(**body)
        except Exception as error:
            sys.exit(f"Cannot submit the job: {error}")
        return
    code, text = ray.call("POST", "/api/jobs/", body)
    if code == 400:
        sys.exit(f"Ray refused the job: {last_line(text)}")
    if code != 200:
        say(f"Ray did not accept the job: {code} {last_line(text)}")
        raise OSError("the submission failed")


def repeat(step: Callable[[], Any], waiting_for: str, patience: float) -> Any:
    """The first true result. It asks often at first, and gives up after `patience` seconds of errors."""
    began = heard = reported = time.monotonic()
    while True:
        try:
            if result := step():
                return result
            heard = time.monotonic()
        except TROUBLE as error:
            if time.monotonic() - heard > patience:
                sys.exit(f"Gave up waiting for {waiting_for}: {error}")
            if time.monotonic() - max(heard, reported) > 20:
                reported = time.monotonic()
                say(f"Waiting for {waiting_for}: {error}")
        time.sleep(min(2, max(0.2, (time.monotonic() - began) / 60)))


def main(order: dict[str, Any]) -> int:
    ray, body, path = Ray(order["address"]), with_variables(order["body"]), order["path"]
    tries = itertools.count(1)

    def started() -> list[str]:
        # In this order: a head that restarts in between has lost the permit along with the job.
        session = ray.session()
        if ray.get(path) is None:
            if ray.get(permit_path(order["ticket"], session)) is None:
                return []
            if next(tries) > TRIES:
                sys.exit("Ray keeps failing to accept the job.")
            submit(ray, body)
        return [session]

    def ended() -> str:
        try:
            job = ray.get(path)
        except TROUBLE:
            if ray.session() == session:
                raise
            job = None
        if job is None:
            return "was lost with Ray's head"
        return job["status"] if job["status"] in ("SUCCEEDED", "FAILED", "STOPPED") else ""

    say(f"Job {body['submission_id']} starts once the cluster at {ray.address} is ready.")
    (session,) = repeat(started, "Ray's dashboard", float("inf"))
    log = Log(ray, f"{path}/logs")
    log.start()
    result = repeat(ended, "the job's status", PATIENCE)
    log.finish()
    with log.lock:
        say(f"Job {body['submission_id']} {result}.")
        printed, log.printed = log.printed, sys.maxsize
    # A container runtime can lose the end of a burst that it is still copying when the process exits.
    time.sleep(min(2, printed / 100_000))
    return int(result == "FAILED" and order["exits_as_job"])


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def say(text: str, end: str = "\n") -> None:
    # Unbuffered, sys.stdout drops whatever a write leaves over.
    rest = memoryview((text + end).encode(errors="replace"))
    while rest:
        rest = rest[os.write(1, rest) :]


if __name__ == "__main__":
    # A container's first process ignores every signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    os.set_blocking(1, True)
    sys.exit(main(json.loads("".join(sys.argv[1:]))))
