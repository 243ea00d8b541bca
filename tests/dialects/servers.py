"""Starts a database server of the test's own, in a temporary folder."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

# The servers refuse to run as root.
AS_USER = {"user": "nobody"} if os.name == "posix" and os.geteuid() == 0 else {}


@contextlib.contextmanager
def folder():
    with tempfile.TemporaryDirectory() as name:
        if AS_USER:
            shutil.chown(name, AS_USER["user"])
        yield Path(name)


def prepare(command, home):
    subprocess.run(command, check=True, capture_output=True, cwd=home, **AS_USER)


@contextlib.contextmanager
def serving(command, home, connect, not_yet, **options):
    """Gives what `connect` does, once that no longer raises `not_yet`."""
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=home, stdout=output, stderr=output, **options)
    try:
        while True:
            assert server.poll() is None, log.read_text()[-3000:]
            try:
                connection = connect()
                break
            except not_yet:
                time.sleep(0.5)
        with contextlib.closing(connection):
            yield connection
    finally:
        server.terminate()
        server.wait()
