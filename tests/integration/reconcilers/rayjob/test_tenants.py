"""What someone who may edit a job, its cluster or their statuses can make the operator do."""

from contextlib import aclosing

from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.dashboard.transport import Direct, ThroughApiServer
from tests.fake_ray.dashboard import FakeDashboard
from tests.specs import cluster_spec, head_group


async def test_an_edited_port_takes_no_token_to_a_neighbour_on_the_heads_node(job, world):
    await job.run(rayClusterSpec=cluster_spec(head=head_group(pod={"hostNetwork": True}), workers=[]))
    async with FakeDashboard(token="any", ip=job.ray.ip, port=18265) as decoy:
        params = {"dashboard-port": str(decoy.port)}
        await world.set(RAY_CLUSTERS, job.cluster, "/spec/headGroupSpec/rayStartParams", params)
        await job.status("Running", says="port 18265 is not one of Pod")
        assert {headers.get("X-Ray-Authorization") for _, _, headers in decoy.requests} == {None}


async def test_the_proxy_may_go_through_a_head_service_with_a_name_of_its_own(job, operator, monkeypatch):
    services = set()
    async with aclosing(Direct()) as direct:

        def exchange(_, head, call):
            """Kubernetes' proxy refuses a loopback address."""
            services.add(head.service)
            return direct.exchange(head, call)

        monkeypatch.setattr(ThroughApiServer, "exchange", exchange)
        await operator.start(use_kubernetes_proxy=True)
        named = head_group(headService={"metadata": {"name": "front"}})
        await job.run(rayClusterSpec=cluster_spec(head=named, workers=[]))
        await operator.stop()
    assert services == {"front:8265"}


async def test_an_attempt_whose_status_has_a_path_for_a_name_starts_over(make_job, world, operator):
    forged = {"id": {"jobId": ".."}, "cluster": {"rayClusterName": "cluster-/../../other"}}
    jobs = [make_job(name) for name in forged]
    for job in jobs:
        await job.create(submissionMode="K8sJobMode")
        await job.status("Initializing")
    await operator.stop()
    before = [
        (await world.patch(RAY_JOBS, job.name, {"status": forged[job.name]}, "status"))["status"]
        for job in jobs
    ]
    await operator.start()
    for job, old in zip(jobs, before, strict=True):
        await world.where(
            RAY_JOBS,
            job.name,
            lambda found, old=old: all(
                found["status"][key] != old[key] for key in ("jobId", "rayClusterName")
            ),
        )
