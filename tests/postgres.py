"""Runs a real PostgreSQL server."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.processes import wait_until
from tests.support import missing_service
from workflows.cluster.ports import free_port

_AS_USER = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root.


class Postgres:
    def __init__(self, address="127.0.0.1"):
        self._address = address
        if not shutil.which("initdb"):
            missing_service("no PostgreSQL: put its `initdb` and `postgres` on the PATH")
        self._folder, self._port = Path(tempfile.mkdtemp(prefix="copydesk-postgres-")), free_port()
        if _AS_USER:
            shutil.chown(self._folder, **_AS_USER)
        options = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(["initdb", *options, "."], check=True, cwd=self._folder, stdout=subprocess.DEVNULL, **_AS_USER)
        (self._folder / "pg_hba.conf").write_text("host all all samenet trust")
        self.start()

    def start(self):
        command = ["postgres", "-D", ".", "-h", self._address, "-p", str(self._port), "-k", ""]
        self._process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL, **_AS_USER)
        wait_until(self._connect, "PostgreSQL", 60).close()

    def crash(self):
        self._process.send_signal(signal.SIGQUIT)  # It stops at once, without a checkpoint or an orderly goodbye.
        self._process.wait()

    @contextmanager
    def frozen(self):
        """Stops the server's processes for the block. Their sockets stay open."""
        server = psutil.Process(self._process.pid)
        server.suspend()
        family = [server, *server.children()]
        try:
            for process in family:
                process.suspend()
            yield
        finally:
            for process in family:
                process.resume()

    def remove(self):
        self.crash()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://test@{self._address}:{self._port}/{name}"

    def _connect(self):
        with suppress(psycopg.OperationalError):
            return psycopg.connect(self._url("postgres"), autocommit=True)
