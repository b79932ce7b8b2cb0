"""What a poller asks Ray about a job."""

from dataclasses import dataclass
from typing import NamedTuple

from raycontroller.dashboard.client import Dashboard
from raycontroller.dashboard.jobs import JobInfo, find_job, has_permit
from raycontroller.manifests.rayjob.program import permit_path

POLL_SECONDS = 1.0

# The names of our writes to Ray.
SUBMIT = "submit"
STOP = "stop"


class View(NamedTuple):
    session: str
    job: JobInfo | None = None
    permitted: bool = False
    """While there is no job: whether our submitter would find its permit."""


@dataclass(frozen=True, slots=True)
class Look:
    job_id: str
    ticket: str | None
    submitter_active: bool
    """Not sent. It discards any answer from before the submitter ended, which may lack the job."""

    async def __call__(self, dashboard: Dashboard) -> View:
        # The session comes second, so that a job is never missing from a session that had it.
        job = await find_job(dashboard, self.job_id)
        session = await dashboard.session(fresh=job is None)
        if job or self.ticket is None:
            return View(session, job)
        return View(session, permitted=await has_permit(dashboard, permit_path(self.ticket, session)))
