"""Ray's Jobs API on a running cluster.

Everything goes through Kubernetes' proxy with the caller's token, and Ray's own token is read with it too. So
a caller can do here exactly what they could do with kubectl.
"""

import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from pydantic import BaseModel, RootModel

from raycontroller.api.embedded_yaml import InvalidYAML, parse_mapping
from raycontroller.api.service_names import head_service_name
from raycontroller.api.validation import InvalidSpec, parse_cluster
from raycontroller.api.validation.job import check_job_id
from raycontroller.api.validation.names import is_subdomain
from raycontroller.apiserver.call import Call, Operation
from raycontroller.apiserver.errors import Code, Failure, invalid
from raycontroller.apiserver.limits import MAX_RAY_ANSWER_BYTES, MAX_RAY_ANSWER_OBJECTS
from raycontroller.apiserver.routes.resources import ALL_GATES, CLUSTERS
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.wire.message import Empty, Message
from raycontroller.apiserver.wire.submissions import (
    Submission,
    SubmissionInfo,
    SubmissionLog,
    Submissions,
    Submitted,
)
from raycontroller.dashboard.client import WRITE_TIMEOUT, Dashboard, Refusal
from raycontroller.dashboard.jobs import job_path, stop_job, submit_job
from raycontroller.dashboard.transport import DashboardError, Head, ThroughApiServer
from raycontroller.kube.client import Client
from raycontroller.kube.errors import ApiError, Forbidden
from raycontroller.kube.objects import Key, Manifest, Meta
from raycontroller.kube.resources import PODS, SERVICES
from raycontroller.manifests.cluster import Cluster
from raycontroller.reconcilers.addresses import foreign_port, head_service
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.tokens import find_token
from raycontroller.settings import Settings

_JOBS = "/api/jobs/"
_CAUSE = re.compile(r"^(?:Value|Type)Error: (.*)", re.MULTILINE)
_NO_PROXY = (
    "reaching Ray takes the right to use pods/proxy or services/proxy; "
    "the latter also takes the right to get a Service that headService names"
)
_READING: Any = {
    "timeout": WRITE_TIMEOUT,
    "max_bytes": MAX_RAY_ANSWER_BYTES,
    "max_objects": MAX_RAY_ANSWER_OBJECTS,
}


class _Details(BaseModel):
    entrypoint: str | None = None
    job_id: str | None = None
    submission_id: str | None = None
    status: str | None = None
    message: str | None = None
    error_type: str | None = None
    start_time: int | None = None
    end_time: int | None = None
    metadata: dict[str, str] | None = None
    runtime_env: dict[str, Any] | None = None

    def reply(self) -> Manifest:
        return sparse(
            {
                "entrypoint": self.entrypoint,
                "jobId": self.job_id,
                "submissionId": self.submission_id,
                "status": self.status,
                "message": self.message,
                "errorType": self.error_type,
                "startTime": self.start_time and str(self.start_time),
                "endTime": self.end_time and str(self.end_time),
                "metadata": self.metadata,
                "runtimeEnv": {
                    key: value if isinstance(value, str) else orjson.dumps(value).decode()
                    for key, value in (self.runtime_env or {}).items()
                },
            }
        )


class _AllDetails(RootModel[list[_Details]]):
    pass


class _Logs(BaseModel):
    logs: str


async def _submit(call: Call, dashboard: Dashboard, given: Submission) -> Manifest:
    for message in check_job_id(given.submission_id):
        raise invalid("submissionId", message)
    try:
        runtime_env = parse_mapping(given.runtime_env)
    except InvalidYAML as error:
        raise invalid("runtimeEnv", str(error)) from None
    job_id = given.submission_id or f"raysubmit_{secrets.token_hex(8)}"
    await submit_job(
        dashboard,
        sparse(given.model_dump(by_alias=False) | {"runtime_env": runtime_env, "submission_id": job_id}),
    )
    return {"submissionId": job_id}


async def _list(call: Call, dashboard: Dashboard, _: Empty) -> Manifest:
    return {
        "submissions": [each.reply() for each in (await dashboard.get(_JOBS, _AllDetails, **_READING)).root]
    }


async def _get(call: Call, dashboard: Dashboard, _: Empty) -> Manifest:
    return (await dashboard.get(job_path(call.path["id"]), _Details, **_READING)).reply()


async def _log(call: Call, dashboard: Dashboard, _: Empty) -> Manifest:
    return sparse({"log": (await dashboard.get(f"{job_path(call.path['id'])}/logs", _Logs, **_READING)).logs})


async def _stop(call: Call, dashboard: Dashboard, _: Empty) -> Manifest:
    await stop_job(dashboard, call.path["id"])
    return {}


async def _delete(call: Call, dashboard: Dashboard, _: Empty) -> Manifest:
    await dashboard.request("DELETE", job_path(call.path["id"]))
    return {}


async def _connect(call: Call) -> Dashboard:
    stored = await CLUSTERS.stored(call)
    status = stored.get("status", {})
    name = status.get("head", {}).get("podName", "")
    key = Key(call.key.namespace, name)
    pod = await call.client.find(PODS, key) if status.get("state") == "ready" and is_subdomain(name) else None
    meta, owner = Meta.of(stored), pod and Meta.of(pod).owner
    if not (pod and owner and owner.uid == meta.uid):
        raise Failure(Code.NOT_READY, f"the cluster {call.key} is not ready; wait for its clusterState")
    try:
        cluster = Cluster(meta, parse_cluster(stored, ALL_GATES), Settings())
    except InvalidSpec as error:
        raise Failure(Code.NOT_READY, f"the cluster {call.key} is invalid: {error}") from None
    service = await _head_service(call.client, cluster)
    head = Head(key, pod["metadata"]["uid"], "", cluster.dashboard_target_port, service)
    return Dashboard(head, ThroughApiServer(call.client), partial(_read_token, call.client, head, pod))


async def _head_service(client: Client, cluster: Cluster) -> str:
    """Only a name that the spec chose needs a look, for which the caller may lack the right."""
    name = cluster.head_service_name
    if name == head_service_name(cluster.name):
        return f"{name}:{cluster.dashboard_port}"
    if is_subdomain(name):
        with suppress(Forbidden):
            return head_service(cluster, await client.find(SERVICES, Key(cluster.meta.namespace, name)))
    return ""


async def _read_token(client: Client, head: Head, pod: Manifest) -> str | None:
    """Lets Kubernetes' own refusal through, which names the right that the caller lacks."""
    if not Pod.decode(pod).has_port(head.port):
        raise foreign_port(head)
    try:
        return await find_token(client, head)
    except DashboardError as error:
        raise error.__cause__ or error from None


def _failure(call: Call, error: DashboardError) -> Failure:
    if isinstance(error, Refusal):
        if error.code == 404 and "id" in call.path:
            return Failure(Code.NOT_FOUND, f"the cluster {call.key} has no submission {call.path['id']}")
        # Ray answers most mistakes of the caller's with a 500, and tells them apart only in a traceback.
        if "already exists" in error.text:
            return Failure(Code.EXISTS, "submissionId: the cluster already has a job with this id")
        if "non-terminal state" in error.text:
            return Failure(Code.NOT_READY, "the job has not ended; stop it first")
        if error.code == 400 or "status code 400" in error.text:
            causes = _CAUSE.findall(error.text) or [error.text]
            return Failure(Code.INVALID, f"Ray refuses the request: {causes[-1][:1000]}")
    if isinstance(error.__cause__, ApiError) and error.__cause__.code == 403:
        return Failure(Code.FORBIDDEN, _NO_PROXY)
    return Failure(Code.UNAVAILABLE, str(error))


def _operation(
    method: str,
    path: str,
    name: str,
    summary: str,
    step: Callable[[Call, Dashboard, Any], Awaitable[Manifest]],
    reply: type[Message],
    body: type[Message] | None = None,
) -> Operation:
    async def handle(call: Call, given: object) -> Manifest:
        try:
            return await step(call, await _connect(call), given)
        except DashboardError as error:
            raise _failure(call, error) from None

    return Operation(
        method,
        "/namespaces/{namespace}/jobsubmissions/{name}" + path,
        name,
        summary,
        handle,
        reply,
        body=body,
    )


OPERATIONS = (
    _operation("POST", "", "submitJob", "Submit a job to a cluster", _submit, Submitted, body=Submission),
    _operation("GET", "", "listSubmissions", "List a cluster's jobs", _list, Submissions),
    _operation("GET", "/{id}", "getSubmission", "Get a job", _get, SubmissionInfo),
    _operation("GET", "/log/{id}", "getSubmissionLog", "Get a job's log", _log, SubmissionLog),
    _operation("POST", "/{id}", "stopSubmission", "Ask a job to stop", _stop, Empty),
    _operation("DELETE", "/{id}", "deleteSubmission", "Delete a job that has ended", _delete, Empty),
)
