"""Whatever a CRD lets in is refused by the name of a field, or built. SPEC_SEEDS=20000 searches further."""

import os
from collections import Counter
from datetime import timedelta
from functools import partial

import orjson
import pytest

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster.groups import MAX_HOSTS
from raycontroller.api.schema.kinds import KINDS
from raycontroller.api.validation import InvalidSpec
from raycontroller.api.validation.cronjob import parse_cron_job
from raycontroller.insight.admission import admit
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.insight.rendering import Renderer, as_created
from raycontroller.manifests.storage import gcs_claim, redis_cleanup_job
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.planning import PODS_PER_PASS, plan_pods
from raycontroller.reconcilers.raycluster.status import Report
from raycontroller.reconcilers.raycronjob import planning as cron_planning
from raycontroller.settings import Settings
from tests.generated_specs import generate, mistype
from tests.job_specs import ray_job, submitter
from tests.specs import head_group, ray_cluster

SEEDS = int(os.environ.get("SPEC_SEEDS", "150"))
GATES = frozenset(Gate) - {Gate.KUBERNETES_WAS}
SETTINGS = [
    Settings(),
    Settings(gates=frozenset(Gate)),
    *(Settings(gates=GATES, batch_scheduler=name) for name in ("volcano", "yunikorn", "scheduler-plugins")),
]


def plan_cluster(resource, settings):
    blueprint = Blueprint.of(resource, settings)
    observed = Observed(resource, (), resource.meta.created)
    assert (
        sum(plan.size for plan in plan_pods(blueprint, observed, History())) <= 2 * PODS_PER_PASS + MAX_HOSTS
    )
    assert Report(observed, blueprint).status()["conditions"]
    return filter(None, (gcs_claim(blueprint.cluster), redis_cleanup_job(blueprint.cluster)))


def plan_cron_job(resource, settings):
    now = resource.meta.created + timedelta(days=400)
    observed = cron_planning.Observed(resource, (), now)
    plan = cron_planning.plan_tick(*parse_cron_job(resource.manifest, settings.gates), observed)
    assert (plan.start or now) <= now <= (plan.next_tick or now)
    return ()


def outcome(manifest, settings, spoil=lambda stored: stored):
    stored, problems = admit(manifest)
    if problems:
        return "not let in"
    stored = spoil(stored)
    kind, resource = stored["kind"], as_created(stored)
    plan = {"RayCluster": plan_cluster, "RayCronJob": plan_cron_job}.get(kind, lambda *_: ())
    try:
        built = [child.manifest for child in Renderer(settings).children(kind, resource)]
        built += plan(resource, settings)
    except InvalidSpec as invalid:
        return invalid.field
    for each in orjson.loads(orjson.dumps(built)):
        assert each["metadata"]["namespace"] == "default"
    return "built"


@pytest.mark.parametrize(
    ("kind", "mistyped"),
    [
        *((kind, False) for kind in RAY_KINDS),
        *((each.resource.kind, True) for each in KINDS if each.serves_v1alpha1),
    ],
)
def test_a_spec_is_refused_by_a_field_or_built_in_its_own_namespace(kind, mistyped):
    seen = Counter()
    for seed in range(SEEDS):
        spoil = [partial(mistype, seed=seed)] * mistyped
        try:
            seen[outcome(generate(kind, seed), SETTINGS[seed % len(SETTINGS)], *spoil).partition(".")[0]] += 1
        except Exception as error:
            error.add_note(f"generate({kind!r}, {seed}), with SETTINGS[{seed % len(SETTINGS)}]")
            raise
    assert seen.keys() <= {"built", "spec", "metadata", "not let in"}
    ends = ["spec"] if mistyped else ["spec", "built"]
    assert min(seen[end] for end in ends) > SEEDS / 20, f"the edits no longer reach both ends: {seen}"


def on_a_volume(**storage):
    return ray_cluster(gcsFaultToleranceOptions={"backend": "rocksdb", "storage": storage})


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (ray_cluster(head=head_group(pod={"serviceAccountName": ".."})), "spec.serviceAccountName"),
        (ray_cluster(head=head_group(pod={"serviceAccount": "a/token"})), "spec.serviceAccount"),
        (on_a_volume(claimName="../a"), "storage.claimName"),
        (on_a_volume(size="1e99"), "storage.size"),
        (ray_job(submitterPodTemplate=submitter(resources={"limits": {"cpu": "1e99"}})), "limits.cpu"),
    ],
)
def test_what_goes_into_a_url_or_a_sum_is_checked_first(manifest, field):
    assert outcome(manifest, Settings(gates=GATES)).endswith(field)
