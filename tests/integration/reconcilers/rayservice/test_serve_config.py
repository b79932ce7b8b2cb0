"""What is sent to Ray Serve, and how often."""

import asyncio

import pytest

from raycontroller.api.resources import RAY_SERVICES
from raycontroller.kube.resources import PODS
from tests.fake_ray.dashboard import answer, hang, lose_reply, only
from tests.integration.reconcilers.rayservice.conftest import ACTIVE, PENDING, head
from tests.integration.reconcilers.world import name_of, until
from tests.service_specs import application, ray_service


def paths(ray):
    return [[each["import_path"] for each in put["applications"]] for put in ray.serve.puts]


async def never_reply(request, handler):
    await handler(request)
    await hang(request, handler)


@pytest.mark.parametrize(("fault", "echoes_id"), [(None, True), (lose_reply, True), (never_reply, False)])
async def test_a_config_is_sent_once_however_long_it_builds(demo, fleet, operator, fault, echoes_id):
    def prepare(ray):
        ray.serve.building, ray.serve.echoes_id = True, echoes_id
        ray.dashboard.fault = fault and only("PUT", fault)

    fleet.prepare = prepare
    await demo.create()
    ray = await demo.ray(await demo.cluster(PENDING))
    await until(lambda: ray.serve.puts)
    await operator.start()
    await asyncio.sleep(0.8)
    ray.serve.building = False
    await demo.condition("Ready")
    assert ray.dashboard.count("PUT") == 1


async def test_a_put_that_did_not_arrive_is_named_and_made_again(demo, fleet, world):
    fleet.prepare = lambda ray: setattr(
        ray.dashboard, "fault", only("PUT", answer(500, "Serve cannot start"))
    )
    await demo.create()
    await demo.says("Stalled", "Serve cannot start")
    await world.events("FailedToUpdateServeApplications")
    (await demo.ray(await demo.cluster(PENDING))).dashboard.fault = None
    await demo.condition("Ready")
    await demo.lacks("Stalled")


async def test_an_edit_is_sent_in_place_and_a_new_head_gets_it_again(demo, world):
    name = await demo.run()
    ray = await demo.ray(name)
    await demo.deploy(application("models:second"))
    await until(lambda: len(ray.serve.puts) == 2)
    await world.delete(PODS, name_of((await world.list(PODS))[0]))
    ray.dashboard.restart()
    await until(lambda: paths(ray) == [["models:app"], ["models:second"], ["models:second"]])
    await demo.condition("Ready")
    assert await demo.clusters() == {name}


@pytest.mark.parametrize(
    ("text", "reason", "message"),
    [
        ("applications:\n- name: [", "InvalidServeConfig", "spec.serveConfigV2: line "),
        (
            "applications: [{name: hunter2}]",
            "ServeConfigRejected",
            "applications.0.import_path Field required",
        ),
    ],
)
async def test_a_bad_config_says_why_and_the_running_one_stays(demo, world, text, reason, message):
    ray = await demo.ray(await demo.run())
    await demo.set("/spec/serveConfigV2", text)
    assert message in (await demo.condition("Stalled", reason=reason))["message"]
    await demo.condition("Ready")
    assert "hunter2" not in str((await demo.get())["status"])

    ray.dashboard.restart()
    await until(lambda: paths(ray) == [["models:app"]] * 2)
    await demo.condition("Stalled", reason=reason)
    assert ray.dashboard.count("PUT") == 2 + (reason == "ServeConfigRejected")
    await demo.deploy(application("models:mended"))
    await demo.lacks("Stalled")


async def test_an_edit_that_fails_is_rolled_back_on_ray_and_the_next_is_tried_afresh(demo, world, operator):
    ray = await demo.ray(await demo.run())
    await demo.deploy(application("broken:app"), application("models:new", name="added"))
    degraded = await demo.condition("Degraded", reason="ApplicationRolledBack")
    assert "No module named 'broken'" in degraded["message"]
    await world.events("ApplicationRolledBack")
    await operator.start()
    await operator.settle()
    await demo.condition("Degraded", reason="ApplicationRolledBack")
    assert paths(ray)[1:] == [["broken:app", "models:new"], ["models:app", "models:new"]]
    assert "broken:app" in (await demo.get())["spec"]["serveConfigV2"]

    await demo.deploy(application("models:mended"))
    await demo.lacks("Degraded")
    await until(lambda: paths(ray)[3:] == [["models:mended"]])


async def test_the_structured_config_runs_under_the_old_api_version(demo, world):
    manifest = ray_service(cluster={"head": head(), "workers": []}, serveConfig={"importPath": "models:old"})
    del manifest["spec"]["serveConfigV2"]
    old = type(RAY_SERVICES)("ray.io/v1alpha1", "RayService", "rayservices")
    await world.create(old, manifest | {"apiVersion": old.api_version})
    await demo.condition("Ready")
    ray = await demo.ray(await demo.cluster(ACTIVE))
    assert ray.serve.config["applications"] == [{"name": "default", "import_path": "models:old"}]
