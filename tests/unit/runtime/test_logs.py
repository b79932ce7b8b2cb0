import json
import logging
import os
import re
import sys
import warnings
from types import MappingProxyType

import pytest
import structlog
from structlog.contextvars import bound_contextvars

from raycontroller.kube.objects import Key
from raycontroller.runtime.logs import Rotation, configure_logs


@pytest.fixture
def start(monkeypatch):
    """Configures logs for one test, and returns a logger."""
    for hook in ("excepthook", "unraisablehook"):
        monkeypatch.setattr(sys, hook, getattr(sys, hook))
    level, config = logging.root.level, structlog.get_config()

    def configure(**options):
        monkeypatch.setattr(logging.root, "handlers", [])
        configure_logs(**options)
        return structlog.get_logger(logger_name="setup")

    yield configure
    logging.captureWarnings(False)
    logging.root.setLevel(level)
    structlog.configure(**config)


@pytest.fixture
def entries(capsys):
    return lambda: [json.loads(line) for line in capsys.readouterr().err.splitlines()]


def failure():
    token = "".join(("hun", "ter2"))
    try:
        raise ValueError(f"{len(token)} is too short")
    except ValueError as error:
        return error


class Unprintable:
    def __str__(self):
        raise RuntimeError


def test_a_line_has_zaps_keys_in_order_then_context_then_fields(start, entries):
    with bound_contextvars(RayCluster={"name": "a", "namespace": "b"}):
        start().info("created\nPods", count=2)
    [entry] = entries()
    assert list(entry) == ["level", "ts", "logger", "msg", "RayCluster", "count"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", entry.pop("ts"))
    assert list(entry.values()) == ["info", "setup", "created\nPods", {"name": "a", "namespace": "b"}, 2]


def test_a_field_cannot_replace_a_standard_key(start, entries):
    start().info("hello", msg="mine")
    assert entries()[0].items() >= {"msg": "hello", "msg_": "mine"}.items()


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ("debug", ["debug", "info", "warn", "error", "panic"]),
        ("info", ["info", "warn", "error", "panic"]),
        ("error", ["error", "panic"]),
    ],
)
def test_levels_are_filtered_and_spelled_as_in_zap(start, entries, level, expected):
    log = start(level=level)
    for method in (log.debug, log.info, log.warning, log.error, log.critical):
        method("hello")
    assert [entry["level"] for entry in entries()] == expected


def test_an_exception_gives_a_trace_without_local_variables(start, entries):
    start().error("failed", exc_info=failure())
    [entry] = entries()
    assert entry["error"] == "7 is too short"
    assert "in failure" in entry["stacktrace"]
    assert "hunter2" not in entry["stacktrace"]


def test_the_exception_being_handled_is_found_and_a_group_names_its_members(start, entries):
    try:
        raise ExceptionGroup("2 errors", [failure(), TimeoutError()])
    except ExceptionGroup:
        start().exception("failed")
    assert entries()[0]["error"] == "7 is too short; TimeoutError"


def test_a_trace_needs_an_exception_and_the_stacktrace_level(start, entries):
    start().error("failed", error="text")
    start().warning("failed", exc_info=failure())
    start(stacktrace_level="warn").warning("failed", exc_info=failure())
    assert ["stacktrace" in entry for entry in entries()] == [False, False, True]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Key("a", "b"), "a/b"),
        (MappingProxyType({1: frozenset("a")}), {"1": ["a"]}),
        (Unprintable(), "<Unprintable>"),
        (2**70, str(2**70)),
        pytest.param("\udc80", "\\udc80", id="surrogate"),
        ({("a",): 1}, "{('a',): 1}"),
    ],
)
def test_any_value_can_be_logged(start, entries, value, expected):
    start().info("hello", value=value, other=[1])
    assert entries()[0].items() >= {"value": expected, "other": [1]}.items()


def test_libraries_and_warnings_come_out_in_the_same_format(start, entries):
    start()
    with bound_contextvars(reconcileID="1"):
        logging.getLogger("asyncio").error("lost %s", "task", exc_info=failure())
    logging.getLogger("aiohttp.server").warning("%d", "not a number")
    warnings.warn("old", stacklevel=1)
    library, malformed, warning = entries()
    assert library.items() >= {"logger": "asyncio", "msg": "lost task", "reconcileID": "1"}.items()
    assert library["error"] == "7 is too short"
    assert malformed["msg"] == "%d"
    assert warning["level"] == "warn"
    assert "UserWarning: old" in warning["msg"]


def test_response_bodies_and_scrapes_stay_out_even_at_debug(start, entries):
    start(level="debug")
    logging.getLogger("kubernetes_asyncio.client.rest").debug("response body: %s", "a Secret")
    logging.getLogger("aiohttp.access").info("GET /metrics")
    assert entries() == []


def test_the_console_format_has_columns_then_fields_then_the_trace(start, capsys):
    start(encoder="console").error("two\nlines", exc_info=failure())
    first, second, *_ = capsys.readouterr().err.splitlines()
    assert first.split("\t")[1:] == ["error", "setup", r"two\nlines", '{"error":"7 is too short"}']
    assert second.startswith("Traceback")


@pytest.mark.parametrize(
    ("encoding", "pattern"),
    [
        ("rfc3339", r".*:\d\dZ"),
        ("rfc3339nano", r".*\.\d{6}Z"),
        ("epoch", r"\d{10}\.\d+"),
        ("millis", r"\d{13}\.\d+"),
        ("nano", r"\d{19}"),
    ],
)
def test_time_is_encoded_as_asked(start, entries, encoding, pattern):
    start(time_encoding=encoding).info("hello")
    assert re.fullmatch(pattern, str(entries()[0]["ts"]))


def test_the_file_has_its_own_level_and_format(start, capsys, tmp_path):
    path = tmp_path / "new/operator.log"
    start(level="error", encoder="console", file=path).info("100%s")
    assert json.loads(path.read_text())["msg"] == "100%s"
    assert capsys.readouterr().err == ""


def test_rotation_bounds_the_size_number_and_age_of_files(start, tmp_path):
    stale = tmp_path / "log.2"
    stale.touch()
    os.utime(stale, (0, 0))
    log = start(file=tmp_path / "log", rotation=Rotation(max_bytes=500, backups=2))
    assert not stale.exists()
    for number in range(50):
        log.info("hello", number=number)
    assert {path.name for path in tmp_path.iterdir() if path.stat().st_size <= 500} == {
        "log",
        "log.1",
        "log.2",
    }
    assert '"number":49' in (tmp_path / "log").read_text()


def test_a_file_that_stops_taking_lines_is_reported_once(start, entries, tmp_path):
    log = start(file=tmp_path / "logs/log", rotation=Rotation(max_bytes=1))
    log.info("first")
    (tmp_path / "logs").rename(tmp_path / "gone")
    (tmp_path / "logs").touch()
    log.info("second")
    log.info("third")
    assert [entry["level"] for entry in entries()] == ["info", "info", "error", "info"]
