"""The fake dashboard's Serve API, and the ports of a Ray node. Nothing runs: the test says how things go.

e2e/scenarios/test_rayservice.py holds it against the real one.
"""

import math
import time
from contextlib import asynccontextmanager

from aiohttp import web

PATH = "/api/serve/applications/"


class FakeServe:
    """An application runs at once, unless its import path starts with `broken`."""

    def __init__(self, host=""):
        self.host = host
        """The address of the node that its replicas and its proxy are on."""
        self.puts = []
        """Every body that it accepted."""
        self.echoes_id = True
        """False is an older Ray."""
        self.building = False
        self.healthy = True
        self.autoscaled = None
        """The replicas that its autoscaler wants of each autoscaling deployment."""
        self.room = math.inf
        """How many replicas of a deployment can start."""
        self.in_flight = 0
        self.gauge = "ray_serve_num_ongoing_http_requests"
        self.empty_scrapes = 0
        """How many show nothing before the next report, as on Ray 2.52."""
        self.forget()

    def forget(self):
        self.config, self._deployed_at = None, 0

    def accept(self, config):
        self.puts.append(config)
        self.config, self._deployed_at = config, time.time()

    def routes(self):
        return [web.get(PATH, self._get), web.put(PATH, self._put)]

    def details(self):
        if self.config is None:
            return {"applications": {}, "proxies": {}, "target_capacity": None}
        applications = self.config["applications"]
        return {
            "applications": {each.get("name", "default"): self._application(each) for each in applications},
            "proxies": {"node": {"status": "HEALTHY", "node_ip": self.host}},
            "target_capacity": self.config.get("target_capacity"),
            "controller_health_metrics": {"timestamp": time.time()},
            **({"applied_config_id": self.config.get("config_id")} if self.echoes_id else {}),
        }

    @asynccontextmanager
    async def node(self, ip, *ports):
        """Answers for the proxy, and for the metrics, on each of these ports."""
        app = web.Application()
        app.add_routes([web.get("/-/healthz", self._healthz), web.get("/metrics", self._metrics)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await runner.setup()
        try:
            for port in ports:
                await web.TCPSite(runner, ip, port).start()
            yield
        finally:
            await runner.cleanup()

    def _application(self, config):
        status, message, deployments = "DEPLOYING", "", {}
        if config["import_path"].startswith("broken"):
            status, message = "DEPLOY_FAILED", "Traceback:\nModuleNotFoundError: No module named 'broken'\n"
        elif not self.building:
            written = config.get("deployments") or [{"name": "Model"}]
            deployments = {each["name"]: self._deployment(each) for each in written}
            states = {each["status"] for each in deployments.values()}
            status = (
                "UNHEALTHY" if "UNHEALTHY" in states else "DEPLOYING" if "UPDATING" in states else "RUNNING"
            )
        return {
            "status": status,
            "message": message,
            "source": "declarative",
            "last_deployed_time_s": self._deployed_at,
            "deployed_app_config": config,
            "deployments": deployments,
        }

    def _deployment(self, config):
        autoscaling, count = config.get("autoscaling_config"), config.get("num_replicas", 1)
        if autoscaling:
            count = self.autoscaled or autoscaling.get("initial_replicas") or autoscaling["min_replicas"]
        capacity = self.config.get("target_capacity", 100)
        target = max(1, int(count * capacity / 100 + 0.5)) if count and capacity else 0
        running = min(target, self.room)
        return {
            "status": "UPDATING" if running < target else "HEALTHY" if self.healthy else "UNHEALTHY",
            "message": "" if self.healthy else "A health check failed",
            "deployment_config": {"autoscaling_config": autoscaling} if autoscaling else {},
            "target_num_replicas": target,
            "num_running_replicas_at_target_version": running,
            "replicas": [
                {"state": "RUNNING" if index < running else "STARTING", "node_ip": self.host}
                for index in range(target)
            ],
        }

    async def _get(self, request):
        return web.json_response(self.details())

    async def _put(self, request):
        config = await request.json()
        if not all("import_path" in each for each in config.get("applications", [{}])):
            refusal = (
                "1 validation error for ServeDeploySchema\napplications.0.import_path\n"
                f"  Field required [type=missing, input_value={config!r}, input_type=dict]\n"
                "    For further information visit https://errors.pydantic.dev/2.12/v/missing"
            )
            return web.Response(status=400, text=refusal)
        self.accept(config)
        return web.Response()

    async def _healthz(self, request):
        return web.Response(status=200 if self.config and not self.building else 503)

    async def _metrics(self, request):
        if self.empty_scrapes:
            self.empty_scrapes -= 1
            return web.Response()
        sample = f'{self.gauge}{{node_ip_address="{self.host}"}} {self.in_flight:.1f}'
        return web.Response(text=f"# TYPE {self.gauge} gauge\n{sample}\n")
