"""The block server, and its client: blocks go straight from the worker that holds them to the one that needs them.

One connection carries one request, for some buckets of any number of outputs. Nothing in it is pickled, and the server
gives only what is asked for by its secret id.

    request   length, then JSON: {"outputs": [ids], "buckets": [start, stop], "compress": bool}
    response  length, then JSON: the ids that the server does not have; if there are none,
              for each output its number of blocks, and for each block a header and Arrow IPC bytes
"""

import contextlib
import io
import json
import socket
import socketserver
import ssl
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from sqlmr.errors import Interrupted
from sqlmr.runtime.shuffle.blocks import Block
from sqlmr.runtime.shuffle.outputs import OUTPUTS, Location

_NUMBER = struct.Struct("<Q")
# A block's bucket, its rows, its bytes as a frame, and the length of what follows.
_BLOCK_HEADER = struct.Struct("<QQQQ")
_LONGEST_REQUEST = 64_000_000
_BUFFER_BYTES = 1 << 18
_CONNECT_SECONDS = 10
# A peer that is silent for so long is given up. The driver usually notices a frozen worker much sooner.
_SILENCE_SECONDS = 60
_CANCEL_CHECK_SECONDS = 0.2


class FetchFailed(Exception):
    """Some outputs could not be read at a `location`. Unless that `is_unreachable`, it said that it has none."""

    def __init__(self, outputs: Sequence[str], location: Location, reason: str, is_unreachable: bool = False) -> None:
        super().__init__(outputs, location, reason, is_unreachable)
        self.outputs, self.location, self.reason, self.is_unreachable = outputs, location, reason, is_unreachable


class BlockServer(socketserver.ThreadingTCPServer):
    """Serves the outputs in this process's registry, from threads of its own, so that it needs no task slot."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), socketserver.BaseRequestHandler)
        self.port: int = self.server_address[1]
        self._tls = tls
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True, name="sqlmr-block-server").start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """A peer that goes away, or speaks something else, gets no answer. A reader then sees a failed fetch."""
        request.settimeout(_SILENCE_SECONDS)
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            contextlib.suppress(OSError, EOFError, ValueError, TypeError, KeyError, RecursionError),
            self._tls.wrap_socket(request, server_side=True) if self._tls else request as peer,
            peer.makefile("rwb", _BUFFER_BYTES) as stream,
        ):
            buffered = cast(io.BufferedIOBase, stream)
            _answer(_read_json(buffered), buffered)


def _answer(request: Any, stream: io.BufferedIOBase) -> None:
    buckets = range(*request["buckets"])
    outputs = [OUTPUTS.get(output) for output in request["outputs"]]
    missing = [name for name, output in zip(request["outputs"], outputs, strict=True) if output is None]
    stream.write(_as_json(missing))
    for output in () if missing else outputs:
        assert output is not None
        wanted = buckets if len(buckets) < len(output) else sorted(filter(buckets.__contains__, output))
        blocks = [(bucket, block) for bucket in wanted for block in output.get(bucket, ())]
        stream.write(_NUMBER.pack(len(blocks)))
        for bucket, block in blocks:
            data = block.encoded(compress=request["compress"])
            stream.write(_BLOCK_HEADER.pack(bucket, block.rows, block.size, len(data)))
            stream.write(data)


def fetch(
    location: Location,
    outputs: Sequence[str],
    buckets: range,
    tls: ssl.SSLContext | None,
    is_cancelled: Callable[[], bool],
) -> Iterator[tuple[str, int, Block]]:
    """Each block with its output and bucket, as it arrives. Either all come, or this raises FetchFailed."""
    try:
        with _connect(location, tls) as peer:
            is_same_host = peer.getsockname()[0] == peer.getpeername()[0]
            request = {"outputs": list(outputs), "buckets": [buckets.start, buckets.stop], "compress": not is_same_host}
            peer.sendall(_as_json(request))
            stream = io.BufferedReader(_CancellableReader(peer, is_cancelled), _BUFFER_BYTES)
            if missing := _read_json(stream):
                raise FetchFailed(missing, location, f"the worker at {location.worker} no longer has them")
            for output in outputs:
                [count] = _NUMBER.unpack(_read_exactly(stream, _NUMBER.size))
                for _ in range(count):
                    bucket, rows, size, length = _BLOCK_HEADER.unpack(_read_exactly(stream, _BLOCK_HEADER.size))
                    yield output, bucket, Block(_read_exactly(stream, length), rows, size)
    except (OSError, EOFError, ValueError) as error:
        raise FetchFailed(outputs, location, f"{location.host}:{location.port}: {error}", is_unreachable=True) from None


def _connect(location: Location, tls: ssl.SSLContext | None) -> socket.socket:
    peer = socket.create_connection((location.host, location.port), _CONNECT_SECONDS)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not location.uses_tls:
        return peer
    if tls is None:
        peer.close()
        raise OSError("it asks for TLS, for which this worker has no certificate")
    return tls.wrap_socket(peer, server_hostname=location.host)


class _CancellableReader(io.RawIOBase):
    def __init__(self, peer: socket.socket, is_cancelled: Callable[[], bool]) -> None:
        self._peer, self._is_cancelled = peer, is_cancelled
        peer.settimeout(_CANCEL_CHECK_SECONDS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        deadline = time.monotonic() + _SILENCE_SECONDS
        while not self._is_cancelled():
            with contextlib.suppress(TimeoutError):
                return self._peer.recv_into(buffer)
            if time.monotonic() > deadline:
                raise TimeoutError(f"no answer for {_SILENCE_SECONDS} s")
        raise Interrupted


def _as_json(value: object) -> bytes:
    text = json.dumps(value).encode()
    return _NUMBER.pack(len(text)) + text


def _read_json(stream: io.BufferedIOBase) -> Any:
    [length] = _NUMBER.unpack(_read_exactly(stream, _NUMBER.size))
    if length > _LONGEST_REQUEST:
        raise ValueError("the peer is not a block server")
    return json.loads(_read_exactly(stream, length))


def _read_exactly(stream: io.BufferedIOBase, length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise EOFError("the connection closed early")
    return data
