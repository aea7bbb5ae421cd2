"""The log on stderr, as text or as JSON lines."""

import json
import logging
import os
import re
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from types import TracebackType

import click

from crdtrack.cli.output import warn
from crdtrack.model.errors import BadInput, CrdtrackError

FORMAT_VARIABLE = "CRDTRACK_LOG_FORMAT"

# Libraries quote URLs, whose queries hold keys and codes. gunicorn also quotes malformed headers.
_QUOTED_BY_LIBRARIES = re.compile(
    r"(?<=\?)\S+|(?<=://)[^/\s]+(?=@)|(?<=^Invalid request from).*", re.DOTALL
)
# Ours are written to be shown, and these others name only code.
_SAFE_TO_QUOTE = (CrdtrackError, AttributeError, ImportError, NameError)

log = logging.getLogger("crdtrack")


def log_to_stderr(template: str = "%(message)s", level: int = logging.INFO) -> None:
    """Our records from `level` up, and the libraries' warnings. `template` shapes a text line."""
    chosen = os.environ.get(FORMAT_VARIABLE, "").strip().lower() or "text"
    if chosen not in ("text", "json"):
        raise BadInput(f"${FORMAT_VARIABLE} must be text or json")
    handler = _JsonLines() if chosen == "json" else _Text(template)
    log.handlers, log.propagate = [handler], False
    log.setLevel(level)
    logging.lastResort = handler
    logging.getLogger("gunicorn.error").addFilter(_divert)
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = lambda died: _log_uncaught(*died[:3])
    if chosen == "json":
        sys.excepthook = _log_uncaught
        logging.captureWarnings(True)
        logging.getLogger("py.warnings").handlers = [handler]


def report_fatal(message: str) -> None:
    """Why the command ends, as a record if the log is JSON."""
    if any(isinstance(handler, _JsonLines) for handler in log.handlers):
        log.critical("%s", message)
    else:
        warn(message)


class _Stderr(logging.Handler, ABC):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            self.write(record, record.exc_info[1] if record.exc_info else None)
        except Exception:  # A full disk under the log must not fail the job that logs.
            self.handleError(record)

    @abstractmethod
    def write(self, record: logging.LogRecord, error: BaseException | None) -> None: ...


class _Text(_Stderr):
    def __init__(self, template: str) -> None:
        super().__init__()
        self._template = template

    def write(self, record: logging.LogRecord, error: BaseException | None) -> None:
        time = f"{datetime.fromtimestamp(record.created, UTC).astimezone():%Y-%m-%dT%H:%M:%S%z}"
        line = self._template % (vars(record) | {"message": _message(record), "asctime": time})
        warn(line if error is None else f"{line}\n{_traceback(error)}")


class _JsonLines(_Stderr):
    def write(self, record: logging.LogRecord, error: BaseException | None) -> None:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _message(record),
        }
        if error is not None:
            fields |= {"exception": type(error).__name__, "traceback": _traceback(error)}
        click.echo(json.dumps(fields), err=True)


def _divert(record: logging.LogRecord) -> bool:
    """gunicorn adds a handler of its own at each start and reload, which must get nothing."""
    log.handle(record)
    return False


def _log_uncaught(
    kind: type[BaseException], error: BaseException | None, _: TracebackType | None
) -> None:
    if kind is not SystemExit:
        log.critical("a fault in crdtrack", exc_info=error)


def _message(record: logging.LogRecord) -> str:
    if isinstance(record.msg, BaseException):
        return _headline(record.msg)
    if record.name.partition(".")[0] == log.name:
        return record.getMessage()
    return _QUOTED_BY_LIBRARIES.sub("...", record.getMessage())


def _traceback(last: BaseException) -> str:
    """As Python prints it, but with `_headline` for each error."""
    chain: list[BaseException] = []
    error: BaseException | None = last
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return "\n\nThat led to:\n\n".join(
        "Traceback (most recent call last):\n"
        f"{''.join(traceback.format_tb(each.__traceback__))}{_headline(each)}"
        for each in reversed(chain)
    )


def _headline(error: BaseException) -> str:
    """An unexpected error's own text could quote a key or a restricted bug, so it is left out."""
    name = type(error).__name__
    if isinstance(error, _SAFE_TO_QUOTE):
        return f"{name}: {error}"
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return f"{name}: {os.strerror(error.errno)}"
    return name
