"""Logs in the format of controller-runtime's zap logger, for structlog and the standard library alike.

    log = structlog.get_logger(logger_name="setup")
    log.info("listening", port=8080)
    log.error("cannot listen", exc_info=error)  # Adds `error` and `stacktrace`.

Logging never raises, whatever the values are and wherever the lines go.
"""

import logging
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import structlog
from structlog.contextvars import get_contextvars
from structlog.typing import EventDict

type Entry = dict[str, Any]

_LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
    "panic": logging.CRITICAL,
}
_ZAP_SPELLINGS = {"warning": "warn", "critical": "panic"}
_HEADER = ("level", "ts", "logger", "msg")


class Rotation(NamedTuple):
    max_bytes: int = 500 * 2**20
    backups: int = 10
    max_age_days: int = 30


def configure_logs(
    *,
    level: str = "info",
    encoder: str = "json",
    stacktrace_level: str = "error",
    time_encoding: str = "iso8601",
    file: Path | None = None,
    file_encoder: str = "json",
    rotation: Rotation = Rotation(),  # noqa: B008
) -> None:
    """Send all logs to stderr from `level` up, and to `file` from info up.

    Raises OSError if the file cannot be opened.
    """
    outputs = [_Output(_LEVELS[level], _ENCODERS[encoder], _write_stderr)]
    if file:
        outputs.append(_Output(logging.INFO, _ENCODERS[file_encoder], _LogFile(file, rotation).write))
    logger = _Logger(outputs, _CLOCKS[time_encoding], _LEVELS[stacktrace_level])
    lowest = min(output.level for output in outputs)

    structlog.configure(
        processors=[_pass_level],
        wrapper_class=structlog.make_filtering_bound_logger(lowest),
        logger_factory=lambda *_: logger,
        cache_logger_on_first_use=True,
    )
    # At debug level, client libraries log whole responses, Secrets included.
    logging.basicConfig(handlers=[_Forwarder(logger)], level=max(lowest, logging.INFO), force=True)
    # One line for every probe and scrape would drown the rest.
    logging.getLogger("aiohttp.access").setLevel(logging.WARNING)
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _trace: logging.critical("crashed", exc_info=error)
    sys.unraisablehook = lambda lost: logging.error("exception ignored", exc_info=lost.exc_value)


class _Output(NamedTuple):
    level: int
    encode: Callable[[Entry], str]
    write: Callable[[str], None]


@dataclass(frozen=True)
class _Logger:
    outputs: Sequence[_Output]
    now: Callable[[], object]
    stacktrace_level: int

    def emit(self, level: str, event: EventDict) -> None:
        entry = self._entry(level, event)
        for output in self.outputs:
            if _LEVELS[level] >= output.level:
                output.write(output.encode(entry))

    # structlog calls the method named after the level.
    debug = info = warning = error = critical = emit

    def _entry(self, level: str, event: EventDict) -> Entry:
        entry = {"level": level, "ts": self.now()}
        if name := event.pop("logger_name", None):
            entry["logger"] = name
        entry["msg"] = _text(event.pop("event", ""))
        error = _exception(event.pop("exc_info", None))
        for key, value in {**get_contextvars(), **event}.items():
            entry[f"{key}_" if key in _HEADER else key] = value
        if error is not None:
            entry.setdefault("error", _describe(error))
            if _LEVELS[level] >= self.stacktrace_level:
                entry["stacktrace"] = "".join(traceback.format_exception(error)).rstrip()
        return entry


def _pass_level(_logger: object, method: str, event: EventDict) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return (_ZAP_SPELLINGS.get(method, method), event), {}


class _Forwarder(logging.Handler):
    """Gives the standard library's records to our logger."""

    def __init__(self, logger: _Logger) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        level = next((name for name, number in _LEVELS.items() if record.levelno <= number), "panic")
        try:
            message = record.getMessage().rstrip()
        except Exception:
            message = _text(record.msg)
        self._logger.emit(level, {"logger_name": record.name, "event": message, "exc_info": record.exc_info})


def _exception(exc_info: object) -> BaseException | None:
    if exc_info is True:
        return sys.exception()
    error = exc_info[1] if isinstance(exc_info, tuple) else exc_info
    return error if isinstance(error, BaseException) else None


def _describe(error: BaseException) -> str:
    # A TaskGroup's own message only counts its failures.
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(dict.fromkeys(map(_describe, error.exceptions)))
    return _text(error) or type(error).__name__


def _text(value: object) -> str:
    try:
        return str(value).encode(errors="backslashreplace").decode()
    except Exception:
        return f"<{type(value).__name__}>"


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Set) else _text(value)


def _dump(value: object) -> bytes:
    return orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS)


def _dump_or_text(value: object) -> orjson.Fragment | str:
    try:
        return orjson.Fragment(_dump(value))
    except orjson.JSONEncodeError:
        return _text(value)


def _json(entry: Entry) -> str:
    try:
        return _dump(entry).decode()
    except orjson.JSONEncodeError:
        # A cycle, a huge integer or broken Unicode costs only its own field its structure.
        return _dump({_text(key): _dump_or_text(value) for key, value in entry.items()}).decode()


def _console(entry: Entry) -> str:
    columns = [
        str(entry[key]).replace("\n", r"\n") for key in ("ts", "level", "logger", "msg") if key in entry
    ]
    if fields := {key: value for key, value in entry.items() if key not in (*_HEADER, "stacktrace")}:
        columns.append(_json(fields))
    line = "\t".join(columns)
    return f"{line}\n{_text(entry['stacktrace'])}" if "stacktrace" in entry else line


def _calendar(precision: str) -> Callable[[], str]:
    return lambda: datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


_ENCODERS = {"json": _json, "console": _console}
_CLOCKS: dict[str, Callable[[], object]] = {
    "iso8601": _calendar("milliseconds"),
    "rfc3339": _calendar("seconds"),
    "rfc3339nano": _calendar("microseconds"),
    "epoch": time.time,
    "millis": lambda: time.time_ns() / 1e6,
    "nano": time.time_ns,
    "nanos": time.time_ns,
}


def _write_stderr(line: str) -> None:
    with suppress(OSError, ValueError):
        sys.stderr.write(line + "\n")


class _LogFile(RotatingFileHandler):
    def __init__(self, path: Path, rotation: Rotation) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(path, maxBytes=rotation.max_bytes, backupCount=rotation.backups, encoding="utf-8")
        self._max_age = rotation.max_age_days * 86_400
        self._has_failed = False
        self._delete_old_backups()

    def write(self, line: str) -> None:
        self.handle(logging.makeLogRecord({"msg": line}))

    def doRollover(self) -> None:
        super().doRollover()
        self._delete_old_backups()

    def handleError(self, record: logging.LogRecord) -> None:
        # Only once, since this line cannot be written to the file either.
        if not self._has_failed:
            self._has_failed = True
            logging.error("cannot write to the log file %s: %s", self.baseFilename, sys.exception())

    def _delete_old_backups(self) -> None:
        for number in range(1, self.backupCount + 1):
            backup = Path(f"{self.baseFilename}.{number}")
            if backup.exists() and backup.stat().st_mtime < time.time() - self._max_age:
                backup.unlink()
