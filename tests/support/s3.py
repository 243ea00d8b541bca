"""An S3 server on loopback, SeaweedFS if `weed` is on the PATH and else Moto's, and a proxy that gives it faults."""

import contextlib
import http.client
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import boto3
import botocore.exceptions
import pytest
from obstore.store import S3Store
from processes import free_ports, running

BUCKET = "data"


def server_command(folder, any_keys):
    port, *others = free_ports(9)
    if any_keys or not shutil.which("weed"):
        return port, [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    names = [f"{part}.port{grpc}" for part in ("master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = [f"-{name}={number}" for name, number in zip([*names, "s3.port.grpc"], others, strict=False)]
    local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
    s3 = ["-master.volumeSizeLimitMB=64", "-s3", f"-s3.port={port}"]
    return port, ["weed", "server", f"-dir={folder}", *local, *s3, *ports]


class Request(NamedTuple):
    """`key` is the object's, or a listing's prefix."""

    method: str
    key: str
    query: dict
    headers: http.client.HTTPMessage

    @property
    def is_listing(self):
        return "list-type" in self.query


class Refusal(NamedTuple):
    """An error that the proxy answers with, in the server's place."""

    status: int
    code: str


DENIED, SLOW_DOWN = Refusal(403, "AccessDenied"), Refusal(503, "SlowDown")
# The connection is closed: before the server sees the request, once it has acted, or half-way through its answer.
DROP_REQUEST, DROP_ANSWER, CUT_ANSWER = "drop request", "drop answer", "cut answer"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        proxy, url = self.server, urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query, keep_blank_values=True).items()}
        key = unquote(url.path).removeprefix(f"/{BUCKET}").removeprefix("/") or query.get("prefix", "")
        request = Request(self.command, key, query, self.headers)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append(request)
        fault = proxy.fault(request)
        if isinstance(fault, Refusal):
            error = f"<Error><Code>{fault.code}</Code></Error>".encode()
            self.answer(fault.status, [("Content-Length", len(error))], error)
        elif fault != DROP_REQUEST:
            status, headers, content = self.ask_server(body)
            if fault != DROP_ANSWER:
                self.answer(status, headers, content[: len(content) // 2] if fault == CUT_ANSWER else content)
        self.close_connection = fault in (DROP_REQUEST, DROP_ANSWER, CUT_ANSWER)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def ask_server(self, body):
        """Moto checks a write's condition and then writes, as two steps. S3 does both in one, so writes take turns."""
        connection = http.client.HTTPConnection("127.0.0.1", self.server.target)
        with contextlib.closing(connection), self.server.writing if self.command == "PUT" else contextlib.nullcontext():
            connection.request(self.command, self.path, body, dict(self.headers))
            content = (response := connection.getresponse()).read()
        length = response.getheader("Content-Length", 0) if self.command == "HEAD" else len(content)
        own = ("connection", "content-length", "transfer-encoding")
        headers = [header for header in response.getheaders() if header[0].lower() not in own]
        return response.status, [*headers, ("Content-Length", length)], content

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)


class Proxy(ThreadingHTTPServer):
    """Notes each request. `fault` is called with it first, may wait, and says what goes wrong, if anything."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target, self.endpoint, self.writing = target, f"http://127.0.0.1:{self.server_port}", threading.Lock()
        self.direct = f"http://127.0.0.1:{target}"
        self.reset()

    def reset(self):
        self.requests, self.fault = [], lambda request: None

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client was killed, or gave up
            super().handle_error(request, client_address)

    def client(self):
        """One of boto3's, which goes round the proxy."""
        return boto3.client("s3", endpoint_url=self.direct)

    def store(self):
        """One of obstore's, which goes round the proxy."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", self.direct)
            return S3Store(BUCKET, client_options={"allow_http": True})


@contextlib.contextmanager
def serving(folder, any_keys=False):
    """Gives the proxy. Meanwhile the environment leads every client to it, with keys that are good for nothing else.

    With `any_keys` the server is Moto's, which checks no signature.
    """
    port, command = server_command(folder, any_keys)
    with pytest.MonkeyPatch.context() as patch, Proxy(port) as proxy:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {
            "ENDPOINT_URL": proxy.endpoint,
            "ACCESS_KEY_ID": "test",
            "SECRET_ACCESS_KEY": "test",
            "REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": str(folder / "config"),
            "SHARED_CREDENTIALS_FILE": str(folder / "credentials"),
        }
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        with running(*command, stdout=subprocess.DEVNULL):  # SeaweedFS takes those keys as its administrator's
            _create_bucket(proxy.client())
            threading.Thread(target=proxy.serve_forever, daemon=True).start()
            try:
                yield proxy
            finally:
                proxy.shutdown()


def _create_bucket(client):
    deadline = time.monotonic() + 100
    while True:
        try:
            return client.create_bucket(Bucket=BUCKET)
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            assert time.monotonic() < deadline
            time.sleep(0.1)


def keys(store, prefix=None):
    return sorted(found["path"] for found in store.list(prefix).collect())
