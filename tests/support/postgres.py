"""A real PostgreSQL on loopback, in a folder of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "c0rrect-h0rse-7"


class Postgres:
    def __init__(self):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        assert found, "PostgreSQL is needed. .ci/run installs it"
        self.programs, self.folder = Path(found).resolve().parent, Path(tempfile.mkdtemp(prefix="postgres"))
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.url = f"postgresql://worker:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        self._run("initdb", "-D", "data", "-U", "worker", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """As a crash does."""
        if (self.folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def dump(self):
        return self._run("pg_dump", self.url)

    def _run(self, program, *args):
        done = subprocess.run(
            [self.programs / program, *args], cwd=self.folder, user=self.user, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout
