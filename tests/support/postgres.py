"""A PostgreSQL server of the tests' own, on loopback and in a temporary folder."""

import atexit
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from functools import cache
from itertools import count
from pathlib import Path

import pytest

from crdtrack.db.database import Database
from tests.support.processes import eventually

PASSWORD = "s3cret-for-tests"
_FAST = ("fsync=off", "synchronous_commit=off", "full_page_writes=off", "autovacuum=off")


def programs():
    """The folder of the server's programs. Debian keeps them off PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        pytest.skip("PostgreSQL is not installed")
    return Path(found).resolve().parent


class Postgres:
    """`durable` keeps commits through a crash of the server, at some cost in speed."""

    def __init__(self, *, durable=False):
        self._programs, self._numbers = programs(), count()
        self._settings = [each for each in _FAST if not (durable and "commit" in each)]
        self.folder = Path(tempfile.mkdtemp(prefix="crdtrack-postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        self.user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        # A locale that does not sort by bytes, as on most real servers.
        locale = ("--locale=C", "--locale-provider=icu", "--icu-locale=en-US", "--encoding=UTF8")
        login = ("--username=crdtrack", "--pwfile=password", "--auth=md5")
        self._run("initdb", "--no-sync", *locale, *login)
        self.start()
        self.execute("CREATE DATABASE prepared")
        with closing(Database(self.url("prepared"))) as database:
            database.prepare()

    def url(self, name):
        return f"postgresql://crdtrack:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def database(self, *, empty=False):
        """The URL of a new database, with crdtrack's tables unless `empty`."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {'template0' if empty else 'prepared'}")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def start(self):
        address = (f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=")
        options = " ".join(f"-c {each}" for each in (*address, *self._settings))
        self._run("pg_ctl", "start", "--wait", "--log=log", "--options", options)

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def close(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self.folder / "data", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False, **self.user
        )
        assert done.returncode == 0, done.stdout + done.stderr


@cache
def shared_server():
    """One for each process of the test run, started on first use."""
    server = Postgres()
    atexit.register(server.close)
    return server


@contextmanager
def through_pgbouncer(server, url, mode):
    """The URL of the same database behind a PgBouncer of its own, with that `pool_mode`."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (server.folder / "users").write_text(f'"crdtrack" "{PASSWORD}"\n')
    (server.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = md5\nauth_file = users\npool_mode = {mode}\n"
    )

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [program, "--quiet", "pgbouncer.ini"]
    with subprocess.Popen(command, cwd=server.folder, **server.user) as process:
        try:
            eventually(listens, "PgBouncer to listen")
            yield url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()
