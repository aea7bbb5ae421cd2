"""The `crdtrack` command in a new process, which tells the test what it is about to do.

The observers here change nothing that crdtrack does. They only give the test a moment to strike,
and let it know whose leases and jobs are whose.
"""

import multiprocessing
import os
import re
import signal
import socket
import threading
from http.client import HTTPConnection

from sqlalchemy import Engine, Pool, event

from crdtrack.cli.main import main

SENDER = "X-Process-Group"
_REAL_WORK = re.compile(r"(INSERT INTO|UPDATE) (builds|turns|outbox|links|advisories)\b")


def launch(arguments, log, port):
    os.setpgid(0, 0)  # So that one signal takes all the processes of `serve`.
    threading.Thread(target=_end_with_the_test, daemon=True).start()
    with log.open("a") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)

    def tell(*words):
        with socket.create_connection(("127.0.0.1", port)) as test:
            test.sendall(f"{os.getpgrp()} {' '.join(map(str, words))}\n".encode())
            test.recv(1)

    _sign_requests()
    _observe_transactions(tell)
    if arguments[0] == "worker":
        _observe_lanes(tell)
    main(arguments)


def _end_with_the_test():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)


def _sign_requests():
    end_headers = HTTPConnection.endheaders

    def signed(connection, *arguments, **options):
        connection.putheader(SENDER, str(os.getpgrp()))
        end_headers(connection, *arguments, **options)

    HTTPConnection.endheaders = signed


def _observe_transactions(tell):
    @event.listens_for(Engine, "after_cursor_execute")
    def executed(tx, _cursor, statement, _parameters, context, _many):
        if _REAL_WORK.match(statement):
            tx.info["has_worked"] = True
            if until := context.compiled_parameters[0].get("leased_until"):
                tell("lease", until.isoformat())

    @event.listens_for(Engine, "commit")
    def committing(tx):
        if tx.info.get("has_worked"):
            tell("committing")

    @event.listens_for(Pool, "checkin")
    def released(_connection, record):
        if record.info.pop("has_worked", False):
            tell("committed")


def _observe_lanes(tell):
    from procrastinate.manager import JobManager

    register = JobManager.register_worker

    async def registered(manager):
        worker_id = await register(manager)
        tell("lane", threading.current_thread().name, worker_id)
        return worker_id

    JobManager.register_worker = registered
