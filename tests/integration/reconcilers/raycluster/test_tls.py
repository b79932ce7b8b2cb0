import asyncio
from datetime import timedelta
from itertools import count

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.resources import CERTIFICATES, ISSUERS, PODS, SECRETS
from raycontroller.manifests import tls
from raycontroller.reconcilers.raycluster import certificates
from tests.cert_manager import issue_pending
from tests.integration.reconcilers.world import condition, install_kind, name_of, names, until

TLS = {"tlsOptions": {"enabled": True}}
GATES = DEFAULT_GATES | {Gate.RAY_CLUSTER_MTLS}
WORKERS = "ray-worker-cert-demo"


@pytest.fixture
async def operator(stopped_operator):
    await stopped_operator.start(gates=GATES)
    return stopped_operator


async def test_without_cert_manager_only_the_clusters_that_need_it_stall(demo, other):
    await demo.create(**TLS)
    stalled = await demo.condition("Stalled", reason="MTLSFailedToReconcile")
    assert "install cert-manager" in stalled["message"]
    await other.run()
    assert await demo.pods() == []


class TestWithItsKinds:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def kinds(cls, control_plane):
        with install_kind(control_plane, ISSUERS), install_kind(control_plane, CERTIFICATES):
            yield

    async def test_pods_wait_for_certificates_which_then_follow_their_addresses(
        self, control_plane, demo, world, operator
    ):
        await demo.create(**TLS)
        await world.get(CERTIFICATES, WORKERS)
        await operator.settle()
        assert await demo.pods() == []
        assert not condition(await demo.get(), "Stalled")

        await asyncio.to_thread(issue_pending, control_plane, world.namespace)
        head, worker = await demo.pods(2)
        await world.events("MTLSPKIReady")
        for certificate in await world.list(CERTIFICATES):
            secret = (await world.get(SECRETS, certificate["spec"]["secretName"]))["metadata"]
            assert [owner["uid"] for owner in secret["ownerReferences"]] == [certificate["metadata"]["uid"]]
            assert labels.CLUSTER not in secret.get("labels", {})

        async def lists(name, *addresses):
            wanted = [*addresses, "127.0.0.1"]
            await world.where(CERTIFICATES, name, lambda found: found["spec"]["ipAddresses"] == wanted)

        await world.start(head, ip="10.0.0.1")
        await world.set_pod_status(worker, podIP="10.0.0.2", podIPs=[{"ip": "10.0.0.2"}])
        await lists("ray-head-cert-demo", "10.0.0.1")
        await lists(WORKERS, "10.0.0.2")
        # A certificate that is only being issued anew holds up no Pod.
        await demo.set_group("replicas", 2)
        assert labels.CERTIFIED_ADDRESS not in (await demo.workers(2))[0]["metadata"]["annotations"]

        await asyncio.to_thread(issue_pending, control_plane, world.namespace)
        await world.where(
            PODS, name_of(worker), lambda pod: pod["metadata"]["annotations"][labels.CERTIFIED_ADDRESS]
        )
        await operator.settle()
        writes = operator.writes
        await operator.start(gates=GATES)
        await operator.settle()
        assert operator.writes == writes

        await world.delete(PODS, name_of(worker))
        await lists(WORKERS)
        await world.patch(RAY_CLUSTERS, "demo", {"spec": {"tlsOptions": None}})
        await demo.status(outdatedPods=3)
        assert WORKERS in names(await world.list(CERTIFICATES))

    async def test_a_key_goes_with_the_cluster_even_if_no_pass_follows_its_issue(
        self, control_plane, demo, world, operator
    ):
        cluster = await demo.create(**TLS)
        await world.get(CERTIFICATES, WORKERS)
        await operator.stop()
        await asyncio.to_thread(issue_pending, control_plane, world.namespace)
        for certificate in await world.list(CERTIFICATES):
            secret = await world.get(SECRETS, certificate["spec"]["secretName"])
            [owner] = secret["metadata"]["ownerReferences"]
            assert (owner["uid"], owner["controller"]) == (cluster["metadata"]["uid"], False)
            assert secret["data"]["tls.key"]

    async def test_a_certificate_is_a_fault_only_while_nothing_is_issued(self, demo, world, monkeypatch):
        monkeypatch.setattr(certificates, "PATIENCE", timedelta(seconds=1))
        await demo.create(**TLS)
        stalled = await demo.condition("Stalled", reason="MTLSCertsNotReady")
        assert "ray-ca-certificate-demo is not issued" in stalled["message"]

        # As in a long scale-up, where each issue is behind the spec by the time that it is done.
        revisions = count(1)

        async def issuing_ends_the_stall():
            for name in names(await world.list(CERTIFICATES)):
                await world.patch(CERTIFICATES, name, {"status": {"revision": next(revisions)}}, "status")
            return not condition(await demo.get(), "Stalled")

        await until(issuing_ends_the_stall)

    async def test_a_refused_update_stops_no_scale_down_and_certifies_no_address(
        self, control_plane, demo, world, monkeypatch
    ):
        await demo.create(**TLS)
        await world.get(CERTIFICATES, WORKERS)
        await asyncio.to_thread(issue_pending, control_plane, world.namespace)
        head, _ = await demo.pods(2)

        def refused(*arguments, build=tls.node_certificate):
            certificate = build(*arguments)
            certificate["metadata"]["labels"]["not a key"] = "x"
            return certificate

        monkeypatch.setattr(tls, "node_certificate", refused)
        await world.set_pod_status(head, podIP="10.0.0.1", podIPs=[{"ip": "10.0.0.1"}])
        await demo.condition("Stalled", reason="MTLSFailedToReconcile")
        await demo.set_group("replicas", 0)
        (head,) = await demo.pods(1)
        assert labels.CERTIFIED_ADDRESS not in head["metadata"]["annotations"]
