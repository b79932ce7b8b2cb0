"""Each file is a case, and gets a namespace of its own."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from e2e.compare.differences import dig
from e2e.scenarios.manifests import ray_cluster
from raycontroller.api import labels
from raycontroller.api.raycronjob.schedule import Interval, parse_schedule
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS
from raycontroller.cli.manifest_files import BadFile, expand, read_resources
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.client import Client
from raycontroller.kube.errors import ApiError
from raycontroller.kube.objects import Manifest, format_time, key_of
from raycontroller.kube.resources import NAMESPACES, SERVICE_ACCOUNTS


class Case(NamedTuple):
    file: str
    namespace: str
    resources: list[Manifest]
    faults: list[str]
    """Why the file could not be read."""


def read_cases(folder: Path) -> list[Case]:
    cases = []
    for index, path in enumerate(expand([str(folder)], recursive=True)):
        file, namespace = str(Path(path).relative_to(folder)), f"case-{index}"
        try:
            written = [each.manifest for each in read_resources(path)]
        except BadFile as error:
            cases.append(Case(file, namespace, [], list(error.args)))
            continue
        written += map(ray_cluster, _missing_clusters(written))
        if resources := [_placed(each, namespace, at) for at, each in enumerate(written)]:
            cases.append(Case(file, namespace, resources, []))
    return cases


async def create_case(client: Client, case: Case) -> list[str]:
    """Returns why the API server refused some of it, if it did."""
    await client.create(NAMESPACES, {"metadata": {"name": case.namespace}})
    # Neither operator starts an autoscaling head whose account is missing.
    for account in set(_accounts(case.resources)):
        with suppress(ApiError):
            metadata = {"name": account, "namespace": case.namespace}
            await client.create(SERVICE_ACCOUNTS, {"metadata": metadata})

    refusals = []
    for manifest in case.resources:
        kind = replace(RAY_KINDS[manifest["kind"]], api_version=manifest["apiVersion"])
        try:
            stored = await client.create(kind, manifest)
        except ApiError as error:
            refusals.append(f"the API server refuses {kind.kind}/{key_of(manifest).name}: {error}")
            continue
        if kind == RAY_CRON_JOBS and (since := one_tick_ago(stored.get("spec", {}), datetime.now(UTC))):
            status = {"status": {"lastScheduleTime": format_time(since)}}
            await client.patch(kind, key_of(stored), status, "status")
    return refusals


def one_tick_ago(spec: Manifest, now: datetime) -> datetime | None:
    """A `lastScheduleTime` at which exactly one job is due, so that no run has to wait for a tick."""
    try:
        schedule = parse_schedule(spec["schedule"], ZoneInfo(spec.get("timeZone") or "UTC"))
    except KeyError, ValueError, OSError:
        return None
    if isinstance(schedule, Interval):
        return now - schedule.length
    tick = schedule.last_tick(now - timedelta(days=366), now)
    return tick and tick - timedelta(seconds=1)


def _placed(manifest: Manifest, namespace: str, position: int) -> Manifest:
    """Without what an export from a cluster has, and with the same name in every run."""
    written = manifest["metadata"]
    name = written.get("name") or f"{written['generateName']}{position:05}"
    kept = {key: written[key] for key in ("labels", "annotations") if key in written}
    fields = {key: manifest[key] for key in ("apiVersion", "kind", "spec") if key in manifest}
    return fields | {"metadata": {"name": name, "namespace": namespace, **kept}}


def _missing_clusters(resources: list[Manifest]) -> list[str]:
    """Those that jobs select. Without one, neither operator makes anything of its job."""
    selected = (dig(each, "spec", "clusterSelector", labels.CLUSTER) for each in resources)
    own = {each["metadata"].get("name") for each in resources if each["kind"] == RAY_CLUSTERS.kind}
    return sorted({name for name in selected if isinstance(name, str)} - own)


def _accounts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(name := value.get("serviceAccountName"), str):
            yield name
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _accounts(item)
