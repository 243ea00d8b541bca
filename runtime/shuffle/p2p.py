"""Shuffles between workers through Dask's P2P. No other module uses its private names.

Dask carries the shards, and starts a shuffle again when a worker is lost. The receiving worker keeps them in
sqlmr's own store, in RAM or on disk, where a bucket can be read more than once.
"""

from __future__ import annotations

import itertools
import os
import secrets
import struct
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from dask.task_spec import TaskRef
from distributed.shuffle._core import (
    P2PBarrierTask,
    ShuffleId,
    ShuffleRun,
    ShuffleSpec,
    barrier_key,
    get_worker_plugin,
    handle_transfer_errors,
    handle_unpack_errors,
    p2p_barrier,
)
from distributed.shuffle._exceptions import P2PConsistencyError
from distributed.shuffle._limiter import ResourceLimiter

from sqlmr.errors import ClusterError
from sqlmr.runtime.execution.outputs import Held, Output
from sqlmr.runtime.scheduler.jobs import Job, Key, Partition
from sqlmr.runtime.shuffle.store import STORE, Policy, Shard

# Before each shard: its bucket, its rows, its bytes as a frame, and its length here.
_HEADER = struct.Struct("<QQQQ")
_MESSAGE_BYTES = 4_000_000
_MOST_IN_FLIGHT = 32_000_000

# A map task's number, a number that tells its attempts apart, and which of its batches this is.
Batch = tuple[int, int, int]


@dataclass(frozen=True)
class _Sent(Output):
    """An output whose rows have left."""

    run: int = 0
    attempt: int = 0


class _Receipt(NamedTuple):
    """`rows` were sent to each bucket, by these attempts of the maps."""

    run: int
    rows: list[int]
    attempts: list[int]


def through_p2p(name: str, maps: Sequence[Job], buckets: int, policy: Policy) -> tuple[list[Job], list[Partition]]:
    """Each bucket has an unpacking job of its own: one that read two would be rescheduled for ever."""
    spec = _Spec(ShuffleId(name), False, buckets, policy)
    senders = [
        replace(job, function=_send, arguments=(spec, number, job.function, *job.arguments))
        for number, job in enumerate(maps)
    ]
    barrier = Job(barrier_key(spec.id), _barrier, (spec.id,), tuple(job.key for job in senders), spec)
    unpackers = [Job((f"{name}-unpack", n), _unpack, (spec.id, n), (barrier.key,)) for n in range(buckets)]
    return [*senders, barrier, *unpackers], [Partition(job.key) for job in unpackers]


def barrier_task(job: Job, function: Callable[..., Any], references: list[TaskRef]) -> P2PBarrierTask:
    return P2PBarrierTask(job.key, function, *references, spec=job.barrier_of)


def is_passing(error: BaseException | None) -> bool:
    """Whether an error only says that a shuffle was caught by the loss of a worker."""
    while error is not None and not isinstance(error, P2PConsistencyError | OSError):
        error = error.__cause__
    return error is not None


def _send(spec: _Spec, number: int, function: Callable[..., Held], *arguments: Any) -> Held:
    attempt, batches, runs = secrets.randbits(62), itertools.count(), set()

    def send(shards: list[Shard]) -> list[Shard]:
        """The first map sends even its empty buckets, so that each has columns and none can pass as lost."""
        for message in _messages([(n, shard) for n, shard in enumerate(shards) if shard.rows or number == 0]):
            with handle_transfer_errors(spec.id):
                batch: Any = number, attempt, next(batches)
                runs.add(get_worker_plugin().add_partition(message, batch, spec.id))
        return []

    [output] = function(*arguments, sink=send)
    assert output.metrics
    metrics = output.metrics._replace(spilled=output.metrics.bytes * (spec.policy.medium == "disk"))
    # Batches that went to different runs make the barrier see the older, and start the shuffle again.
    return [_Sent((), metrics, min(runs), attempt)]


def _messages(shards: list[tuple[int, Shard]]) -> Iterator[list[tuple[int, Shard]]]:
    """Small ones, since each of Dask's ten senders holds on to the last that it sent. There is always one."""
    message: list[tuple[int, Shard]] = []
    size = 0
    for bucket, whole in shards:
        pieces = whole.size // _MESSAGE_BYTES + 1
        for shard in map(Shard.of, whole.frame().iter_slices(-(-whole.rows // pieces))) if pieces > 1 else [whole]:
            if size + shard.size > _MESSAGE_BYTES or (message and message[-1][0] == bucket):
                yield message
                message, size = [], 0
            message.append((bucket, shard))
            size += shard.size
    yield message


def _barrier(shuffle: ShuffleId, *sent: list[_Sent]) -> _Receipt:
    outputs = [output for [output] in sent]
    run = p2p_barrier(shuffle, *[output.run for output in outputs])
    rows = [sum(each) for each in zip(*[o.metrics.rows for o in outputs if o.metrics], strict=True)]
    return _Receipt(run, rows, [output.attempt for output in outputs])


def _unpack(shuffle: ShuffleId, bucket: int, receipt: _Receipt) -> Held:
    with handle_unpack_errors(shuffle):
        found: dict[Batch, Shard] | ClusterError = get_worker_plugin().get_output_partition(
            shuffle, receipt.run, bucket
        )
    if isinstance(found, ClusterError):
        raise found
    shards = [found[batch] for batch in sorted(found) if receipt.attempts[batch[0]] == batch[1]]
    sent, received = receipt.rows[bucket], sum(shard.rows for shard in shards)
    if not shards or received != sent:
        raise ClusterError(f"A shuffle lost data: {sent:,} rows were sent to a bucket and {received:,} arrived.")
    return [Output([shards])]


def _shards_in(message: bytes) -> Iterator[tuple[int, Shard]]:
    position = 0
    while position < len(message):
        bucket, rows, size, length = _HEADER.unpack_from(message, position)
        position += _HEADER.size + length
        yield bucket, Shard(bytes(message[position - length : position]), rows, size)


@dataclass(frozen=True)
class _Spec(ShuffleSpec[int]):
    buckets: int
    policy: Policy

    @property
    def output_partitions(self) -> Generator[int]:
        yield from range(self.buckets)

    def pick_worker(self, partition: int, workers: Sequence[str]) -> str:
        """Sorted, so that the two sides of a join send a bucket to the same worker."""
        return sorted(workers)[partition % len(workers)]

    def create_run_on_worker(self, run_id: int, span_id: str | None, worker_for: dict[int, str], plugin: Any) -> _Run:
        worker = plugin.worker
        run = _Run(
            id=self.id,
            run_id=run_id,
            span_id=span_id,
            local_address=worker.address,
            directory=os.fspath(worker.local_directory),
            executor=plugin._executor,
            rpc=worker.rpc,
            digest_metric=worker.digest_metric,
            scheduler=worker.scheduler,
            memory_limiter_disk=ResourceLimiter(None),
            memory_limiter_comms=ResourceLimiter(_MOST_IN_FLIGHT),
            disk=False,
            loop=worker.loop,
        )
        run.worker_for, run.policy, run.scratch = worker_for, self.policy, worker.local_directory
        run.arrived = defaultdict(dict)
        return run


class _Run(ShuffleRun[Any, Any]):
    worker_for: dict[int, str]
    policy: Policy
    scratch: str
    arrived: dict[int, dict[Batch, Shard]]
    refusal: ClusterError | None = None

    def _get_assigned_worker(self, i: int) -> str:
        return self.worker_for[i]

    def _shard_partition(self, data: list[tuple[int, Shard]], partition_id: Batch) -> dict[str, tuple[Any, Any]]:
        messages: dict[str, list[bytes]] = defaultdict(list)
        for bucket, shard in data:
            body = shard.encoded()
            messages[self.worker_for[bucket]] += [_HEADER.pack(bucket, shard.rows, shard.size, len(body)), body]
        return {worker: (partition_id, b"".join(parts)) for worker, parts in messages.items()}

    async def _receive(self, data: list[tuple[Any, Any]]) -> None:
        self.raise_if_closed()
        self.total_recvd += sum(len(message) for _, message in data)
        await self.offload(self._keep, data)

    def _keep(self, data: list[tuple[Any, Any]]) -> None:
        """A refusal waits for the unpacking: raised here, Dask would take it for a network fault and retry."""
        try:
            for batch, message in data if self.refusal is None else ():
                for bucket, shard in _shards_in(message):
                    self.arrived[bucket][tuple(batch)] = STORE.keep(shard, self.policy, self.scratch)
        except ClusterError as error:
            self.refusal = ClusterError(str(error))
            self.arrived.clear()

    def _get_output_partition(self, partition_id: int, key: Key, **kwargs: Any) -> Any:  # type: ignore[override]
        return self.refusal or dict(self.arrived[partition_id])

    async def close(self) -> None:
        await super().close()
        self.arrived.clear()

    def read(self, path: Path) -> tuple[Any, int]:
        raise AssertionError("Dask's own buffers are not used")

    def deserialize(self, buffer: Any) -> Any:
        raise AssertionError("Dask's own buffers are not used")
