"""The Serve applications of the scenarios. A ConfigMap puts this file on the Ray containers' path."""

import asyncio
import os
import time
from pathlib import Path

from ray import serve

BUILT, SICK = Path("/tmp/built"), Path("/tmp/sick")

# Stands for a long build. One that is started over takes the whole time again.
if not BUILT.exists():
    time.sleep(float(os.environ.get("BUILD_SECONDS", 0)))
    BUILT.touch()


@serve.deployment(ray_actor_options={"num_cpus": 0.1}, health_check_period_s=1, max_ongoing_requests=50)
class Model:
    def __init__(self, *stages):
        self.stages, self.threshold = stages, None
        time.sleep(float(os.environ.get("START_DELAY_SECONDS", 0)))

    def reconfigure(self, config):
        self.threshold = config["threshold"]

    def check_health(self):
        if SICK.exists():
            raise RuntimeError("the model is sick")

    def describe(self):
        version = os.environ.get("VERSION", "")
        return {"cluster": os.environ["RAY_CLUSTER_NAME"], "version": version, "threshold": self.threshold}

    async def __call__(self, request):
        await asyncio.sleep(float(request.query_params.get("sleep", 0)))
        return await self.stages[0].describe.remote() if self.stages else self.describe()


app = Model.bind()
driver = Model.options(name="first").bind(Model.options(name="second").bind())
