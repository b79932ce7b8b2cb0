from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import tzlocal.unix
import yaml

from raycontroller.api.gates import DEFAULT_GATES
from raycontroller.api.validation import InvalidSpec
from raycontroller.api.validation.cronjob import parse_cron_job
from tests.unit.reconcilers.raycronjob.crons import ray_cron_job

SAMPLE = Path(__file__).parents[3] / "config/samples/raycronjob.yaml"


def parse(**changes):
    return parse_cron_job(ray_cron_job(**changes), DEFAULT_GATES)


@pytest.fixture
def set_operator_zone(monkeypatch):
    monkeypatch.setattr(tzlocal.unix, "_cache_tz", None)
    return lambda name: monkeypatch.setenv("TZ", name)


def test_the_sample_is_valid():
    parsed = parse_cron_job(yaml.safe_load(SAMPLE.read_text()), DEFAULT_GATES)
    assert parsed.schedule.zone == ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"name": "x" * 37}, "metadata.name"),
        ({"name": "1st"}, "metadata.name"),
        ({"schedule": "often"}, "spec.schedule"),
        *(({"timeZone": name}, "spec.timeZone") for name in ("", "Europe", "Mars/Tharsis", "../zone.tab")),
        ({"concurrencyPolicy": "forbid"}, "spec.concurrencyPolicy"),
        ({"startingDeadlineSeconds": -1}, "spec.startingDeadlineSeconds"),
        ({"failedJobsHistoryLimit": -1}, "spec.failedJobsHistoryLimit"),
        ({"jobTemplate": None}, "spec.jobTemplate"),
        ({"job": {"backoffLimit": -1}}, "spec.jobTemplate.backoffLimit"),
    ],
)
def test_a_fault_names_its_field(changes, field):
    with pytest.raises(InvalidSpec) as caught:
        parse(**changes)
    assert (caught.value.field, caught.value.reason) == (field, "InvalidRayCronJobSpec")


@pytest.mark.parametrize("unset", [None, "Local"])
def test_the_zone_is_the_operator_s_by_default(set_operator_zone, unset):
    set_operator_zone("Asia/Tokyo")
    assert parse(timeZone=unset).schedule.zone == ZoneInfo("Asia/Tokyo")


def test_an_unknown_zone_of_the_operator_is_not_taken_for_utc(set_operator_zone):
    set_operator_zone("Asia/Tokio")
    with pytest.raises(InvalidSpec, match="the operator's TZ"):
        parse(timeZone=None)
