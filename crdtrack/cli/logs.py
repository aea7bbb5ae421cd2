"""Where the log goes."""

import logging

from crdtrack.cli.output import warn


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(self.format(record))


def log_to_stderr(template: str = "%(message)s", level: int = logging.INFO) -> None:
    handler = _Stderr()
    handler.setFormatter(logging.Formatter(template, "%Y-%m-%dT%H:%M:%S%z"))
    log = logging.getLogger("crdtrack")
    log.handlers, log.propagate = [handler], False
    log.setLevel(level)
