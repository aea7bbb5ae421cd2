"""The pages and the API on gunicorn, with one scheduler among its processes."""

import fcntl
import gc
import os
import socket
import tempfile
import threading
from contextlib import ExitStack, closing
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication

from crdtrack.config.settings import Config
from crdtrack.features import open_service, registry
from crdtrack.model.errors import BadInput
from crdtrack.scheduler.schedule import require_postgres, running_schedule
from crdtrack.service import Service, open_database
from crdtrack.service.tally import log
from crdtrack.web.app import create_app

THREADS_PER_PROCESS = 8
LONGEST_SHUTDOWN_SECONDS = 600


def serve(config: Config, host: str, port: int, processes: int, *, work: bool = True) -> None:
    """Runs until SIGTERM or SIGINT. Without `work`, the jobs are left to `crdtrack worker`."""
    config.check_secrets()
    # Fail here, once and clearly, and not in every process.
    with closing(open_service(config)) as service:
        if not work:
            require_postgres(service, "--no-worker")
            log.info("jobs are only enqueued here: crdtrack worker must be running to do them")
    listener = listen(host, port)
    address = f"[{host}]" if ":" in host else host
    log.info("serving on http://%s:%s", address, listener.getsockname()[1])
    # Nameless, so nothing is left behind. A POSIX lock belongs to one process, and dies with it.
    with tempfile.TemporaryFile() as election:
        lock = os.dup(election.fileno())
    _Server(config, listener.detach(), processes, lock, work).run()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise BadInput(f"cannot listen on {host} port {port}: {cause}") from None


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self, config: Config, listener: int, processes: int, election: int, work: bool
    ) -> None:
        self._config, self._election, self._work = config, election, work
        self._schedule = ExitStack()
        self._changing = threading.Lock()
        self._options = {
            "bind": f"fd://{listener}",
            "workers": processes,
            "threads": THREADS_PER_PROCESS,
            "graceful_timeout": LONGEST_SHUTDOWN_SECONDS,
            "forwarded_allow_ips": "",  # `web.trusted_proxies` says who is believed.
            "loglevel": "warning",
            "control_socket_disable": True,
            "post_worker_init": lambda worker: self._stand_for_election(worker),
            "worker_exit": lambda _arbiter, _worker: self._stop_scheduler(),
        }
        super().__init__()

    def load_config(self) -> None:
        for name in self._options.keys() & self.cfg.settings.keys():
            self.cfg.set(name, self._options[name])

    def load(self) -> Flask:
        """Runs in each process, after the fork, so no connection or thread is inherited."""
        app = create_app(self._open())
        gc.freeze()  # Or each full collection walks all that was imported, and stalls a request.
        return app

    def _open(self) -> Service:
        """`serve` has checked the format. A process that starts during an outage must not fail."""
        return Service(self._config, open_database(self._config, checked=True), registry)

    def _stand_for_election(self, worker: Any) -> None:
        threading.Thread(target=self._schedule_when_elected, args=(worker,), daemon=True).start()

    def _schedule_when_elected(self, worker: Any) -> None:
        """The other processes wait here, and one takes over if this one dies."""
        fcntl.lockf(self._election, fcntl.LOCK_EX)
        with self._changing:
            if worker.alive:
                self._schedule.enter_context(running_schedule(self._open(), work=self._work))
                log.info("the schedule is running")

    def _stop_scheduler(self) -> None:
        with self._changing:
            self._schedule.close()
