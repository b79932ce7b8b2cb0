"""Ray's Jobs API."""

from datetime import UTC, datetime
from typing import Annotated, Literal
from urllib.parse import quote

import orjson
from pydantic import BaseModel, ConfigDict, Field

from raycontroller.api.rayjob import RayJobSpec
from raycontroller.dashboard.client import READ_TIMEOUT, Dashboard, Refusal
from raycontroller.dashboard.transport import DashboardError
from raycontroller.kube.objects import Manifest

ENDED = ("SUCCEEDED", "FAILED", "STOPPED")

_EMPTY_ZIP = b"PK\x05\x06" + bytes(18)

_Milliseconds = Annotated[int, Field(ge=0, lt=10**14)]


class JobInfo(BaseModel):
    model_config = ConfigDict(frozen=True)

    status: Literal["PENDING", "RUNNING", "SUCCEEDED", "FAILED", "STOPPED"]
    message: str | None = None
    start_time: _Milliseconds | None = None
    end_time: _Milliseconds | None = None

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def times(self) -> dict[str, datetime]:
        """Those that Ray gave, under their names in a RayJob's status."""
        given = {"startTime": self.start_time, "endTime": self.end_time}
        return {name: datetime.fromtimestamp(ms / 1000, UTC) for name, ms in given.items() if ms}


def submission(spec: RayJobSpec, job_id: str) -> Manifest:
    """The body that submits a valid spec's job."""
    optional = {
        "runtime_env": spec.runtime_env,
        "metadata": spec.metadata,
        "entrypoint_num_cpus": spec.entrypoint_num_cpus,
        "entrypoint_num_gpus": spec.entrypoint_num_gpus,
        "entrypoint_resources": orjson.loads(spec.entrypoint_resources or "{}"),
    }
    given = {key: value for key, value in optional.items() if value}
    return {"entrypoint": spec.entrypoint, "submission_id": job_id, **given}


def job_path(job_id: str) -> str:
    # Each would address something else. Quoting leaves dots alone, and the API server's proxy unquotes a '/'.
    if job_id in ("", ".", "..") or "/" in job_id:
        raise Refusal(404, "no job can have this id")
    return f"/api/jobs/{quote(job_id, safe='')}"


async def find_job(dashboard: Dashboard, job_id: str) -> JobInfo | None:
    try:
        return await dashboard.get(job_path(job_id), JobInfo)
    except Refusal as refusal:
        if refusal.code != 404:
            raise
        return None


async def submit_job(dashboard: Dashboard, body: Manifest, *, session: str | None = None) -> None:
    """Within one session Ray refuses an id that it has, so a repeat starts nothing."""
    if session and await dashboard.session(fresh=True) != session:
        raise DashboardError("the head restarted before the job was submitted")
    await dashboard.request("POST", "/api/jobs/", body)


async def stop_job(dashboard: Dashboard, job_id: str) -> None:
    """Only asks. Ray ignores this while the job has no supervisor yet, so repeat it until the job ends."""
    await dashboard.request("POST", f"{job_path(job_id)}/stop")


async def leave_permit(dashboard: Dashboard, path: str) -> None:
    """Stores an empty package. Like a job's record, it lasts no longer than the session."""
    await dashboard.request("PUT", path, _EMPTY_ZIP)


async def has_permit(dashboard: Dashboard, path: str) -> bool:
    """Ray removes a package ten minutes after it was last asked for."""
    try:
        await dashboard.request("GET", path, timeout=READ_TIMEOUT)
    except Refusal as refusal:
        if refusal.code != 404:
            raise
        return False
    return True
