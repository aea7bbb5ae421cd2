"""How long scans take."""

import time
from collections.abc import Callable
from functools import wraps

from crdtrack.config.streams import StreamConfig
from crdtrack.model.builds import Build
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource
from crdtrack.store.counters import Total, add_to_totals

_Scan = Callable[[Service, StreamConfig, BuildSource, Build], bool]


def timed(scan: _Scan) -> _Scan:
    """Adds each scan that returns True to its stream's totals."""

    @wraps(scan)
    def run(service: Service, settings: StreamConfig, source: BuildSource, build: Build) -> bool:
        began = time.monotonic()
        if not scan(service, settings, source, build):
            return False
        took = round((time.monotonic() - began) * 1e6)
        amounts = {Total.SCANS: 1, Total.SCAN_MICROSECONDS: took}
        add_to_totals(service.database, settings.name, amounts)
        return True

    return run
