"""Prints what a dashboard answers to everything that we ask of its Jobs API.

    python -m tests.fake_ray.tour [ADDRESS TOKEN]

Without arguments it asks the fake, so that the two outputs can be compared.
"""

import asyncio
import json
import sys
from contextlib import aclosing

from raycontroller.dashboard import jobs
from raycontroller.dashboard.client import Dashboard, Refusal
from raycontroller.dashboard.transport import Direct, Head
from raycontroller.kube.objects import Key
from raycontroller.manifests.rayjob.program import permit_path
from tests.fake_ray.dashboard import PORT, FakeDashboard

ID = "a tour"
BODY = {"entrypoint": "sleep 600", "submission_id": ID}


async def outcome(request):
    try:
        return await request
    except Refusal as refusal:
        return [refusal.code, "already exists" in refusal.text]


async def reaches(ray, status):
    for _ in range(200):
        if (job := await jobs.find_job(ray, ID)).status == status:
            return sorted(job.times)
        await asyncio.sleep(0.2)
    raise TimeoutError(f"the job is still {job.status}")


async def tour(ip, token):
    async with aclosing(Direct()) as transport:

        def client(token):
            return Dashboard(Head(Key("", ""), "", ip, PORT), transport, lambda: asyncio.sleep(0, token))

        ray, permit = client(token), permit_path("ticket", "session")
        return {
            "session": (await ray.session()).startswith("session_"),
            "wrong token": await outcome(client("wrong").session()),
            "unknown job": await jobs.find_job(ray, ID),
            "stop of an unknown job": await outcome(jobs.stop_job(ray, ID)),
            "unknown field": await outcome(jobs.submit_job(ray, BODY | {"other": 1})),
            "submit": await outcome(jobs.submit_job(ray, BODY)),
            "repeated id": await outcome(jobs.submit_job(ray, BODY)),
            "running": await reaches(ray, "RUNNING"),
            "stop": await outcome(jobs.stop_job(ray, ID)),
            "stopped": await reaches(ray, "STOPPED"),
            "no permit": await jobs.has_permit(ray, permit),
            "leave a permit": await outcome(jobs.leave_permit(ray, permit)),
            "permit": await jobs.has_permit(ray, permit),
        }


async def tour_of_the_fake():
    async with FakeDashboard(token="token") as fake:
        return await tour(fake.ip, fake.token)


if __name__ == "__main__":
    print(json.dumps(asyncio.run(tour(*sys.argv[1:]) if sys.argv[1:] else tour_of_the_fake()), indent=1))
