"""The fake dashboard's Jobs API. A job runs nothing, and stays RUNNING until the test ends it."""

import time

from aiohttp import web

FIELDS = {
    "entrypoint",
    "submission_id",
    "runtime_env",
    "metadata",
    *(f"entrypoint_{name}" for name in ("num_cpus", "num_gpus", "memory", "resources", "label_selector")),
}
ENDED = ("SUCCEEDED", "FAILED", "STOPPED")


class FakeJobs:
    def __init__(self):
        self.runs = []
        """The body of every submission that started a job, in any session."""
        self.forget()

    def forget(self):
        self.known, self.logs, self.packages = {}, {}, set()

    def start(self, job_id, **body):
        self.runs.append({"submission_id": job_id, **body})
        self.known[job_id] = {
            **self.runs[-1],
            "status": "RUNNING",
            "message": "Running.",
            "start_time": _now(),
        }

    def end(self, job_id, status="SUCCEEDED", message="Ended.", *, ago=0):
        self.known[job_id] |= {"status": status, "message": message, "end_time": _now() - ago * 1000}

    def routes(self):
        return [
            web.post("/api/jobs/", self._submit),
            web.get("/api/jobs/", self._list),
            web.get("/api/jobs/{id}", self._get),
            web.delete("/api/jobs/{id}", self._delete),
            web.post("/api/jobs/{id}/stop", self._stop),
            web.get("/api/jobs/{id}/logs", self._logs),
            web.get("/api/jobs/{id}/logs/tail", self._tail),
            web.get("/api/packages/gcs/{name}", self._has_package),
            web.put("/api/packages/gcs/{name}", self._put_package),
        ]

    def _id(self, request):
        job_id = request.match_info["id"]
        if job_id not in self.known:
            raise web.HTTPNotFound(text=f"Job {job_id} does not exist")
        return job_id

    async def _submit(self, request):
        body = await request.json()
        if "entrypoint" not in body or body.keys() - FIELDS:
            return web.Response(status=400, text="Traceback:\nTypeError: bad arguments")
        job_id = body.pop("submission_id")
        if job_id in self.known:
            return web.Response(status=500, text=f"Traceback:\nValueError: {job_id} already exists.")
        self.start(job_id, **body)
        return web.json_response({"submission_id": job_id, "job_id": job_id})

    async def _get(self, request):
        return web.json_response(self.known[self._id(request)])

    async def _list(self, request):
        return web.json_response(list(self.known.values()))

    async def _delete(self, request):
        job_id = self._id(request)
        if self.known[job_id]["status"] not in ENDED:
            return web.Response(status=500, text="Traceback:\nRuntimeError: it is in a non-terminal state")
        del self.known[job_id]
        return web.json_response({"deleted": True})

    async def _stop(self, request):
        job_id = self._id(request)
        if was_running := self.known[job_id]["status"] not in ENDED:
            self.end(job_id, "STOPPED")
        return web.json_response({"stopped": was_running})

    async def _logs(self, request):
        return web.json_response({"logs": self.logs.get(self._id(request), "")})

    async def _tail(self, request):
        """Sends the log so far and closes, as real Ray does when it loses the job's agent."""
        job_id, socket = self._id(request), web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str(self.logs.get(job_id, ""))
        return socket

    async def _has_package(self, request):
        return web.Response(status=200 if request.match_info["name"] in self.packages else 404)

    async def _put_package(self, request):
        self.packages.add(request.match_info["name"])
        return web.Response()


def _now():
    return int(time.time() * 1000)
