"""Shuffles between workers through Dask's P2P, in RAM or on disk. No other module uses its private names."""

from __future__ import annotations

import io
import os
import struct
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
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
from distributed.shuffle._exceptions import DataUnavailable
from distributed.shuffle._limiter import ResourceLimiter

from sqlmr.errors import ClusterError
from sqlmr.runtime.jobs import Job, Key, Partition
from sqlmr.runtime.outputs import Held, Output

# Before each shard: its bucket, its map task and its length.
_HEADER = struct.Struct("<QQQ")

Receipt = tuple[int, list[int]]  # the id of the shuffle's run, and the rows for each bucket


def through_p2p(disk: bool, name: str, maps: Sequence[Job], buckets: int) -> tuple[list[Job], list[Partition]]:
    """Each bucket has an unpacking job of its own: one that read two would be rescheduled for ever."""
    spec = _Spec(ShuffleId(name), disk, buckets)
    senders = [
        replace(job, function=_send, arguments=(spec, number, job.function, *job.arguments))
        for number, job in enumerate(maps)
    ]
    barrier = Job(barrier_key(spec.id), _barrier, (spec.id,), tuple(job.key for job in senders), spec)
    unpackers = [
        Job((f"{name}-unpack", bucket), _unpack, (spec.id, bucket), (barrier.key,)) for bucket in range(buckets)
    ]
    return [*senders, barrier, *unpackers], [Partition(job.key) for job in unpackers]


def barrier_task(job: Job, function: Callable[..., Any], references: list[TaskRef]) -> P2PBarrierTask:
    return P2PBarrierTask(job.key, function, *references, spec=job.barrier_of)


@dataclass(frozen=True)
class _Sent(Output):
    """An output whose rows have left, in the shuffle's run with this id."""

    run: int = 0


def _send(spec: _Spec, number: int, function: Callable[..., Held], *arguments: Any) -> Held:
    [output] = function(*arguments)
    assert output.metrics
    with handle_transfer_errors(spec.id):
        run = get_worker_plugin().add_partition(output.buckets, number, spec.id)
    return [_Sent((), output.metrics._replace(spilled=sum(output.metrics.bytes) * spec.disk), run)]


def _barrier(shuffle: ShuffleId, *sent: list[_Sent]) -> Receipt:
    outputs = [output for [output] in sent]
    run = p2p_barrier(shuffle, *[output.run for output in outputs])
    return run, [sum(rows) for rows in zip(*[o.metrics.rows for o in outputs if o.metrics], strict=True)]


def _unpack(shuffle: ShuffleId, bucket: int, receipt: Receipt) -> Held:
    run, sent = receipt
    with handle_unpack_errors(shuffle):
        shards: list[pl.DataFrame] = get_worker_plugin().get_output_partition(shuffle, run, bucket)
    received = sum(shard.height for shard in shards)
    if not shards or received != sent[bucket]:
        raise ClusterError(
            f"A shuffle lost data: {sent[bucket]:,} rows were sent to a bucket and {received:,} arrived."
        )
    return [Output([shard]) for shard in shards]


def _shards(data: bytes) -> Generator[tuple[int, int, bytes]]:
    """The bucket, the map task and the bytes, header included, of each shard."""
    position = 0
    while position < len(data):
        bucket, source, length = _HEADER.unpack_from(data, position)
        yield bucket, source, bytes(data[position : (position := position + _HEADER.size + length)])


@dataclass(frozen=True)
class _Spec(ShuffleSpec[int]):
    buckets: int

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
            directory=os.path.join(worker.local_directory, f"shuffle-{self.id}-{run_id}"),
            executor=plugin._executor,
            rpc=worker.rpc,
            digest_metric=worker.digest_metric,
            scheduler=worker.scheduler,
            memory_limiter_disk=plugin.memory_limiter_disk if self.disk else ResourceLimiter(None),
            memory_limiter_comms=plugin.memory_limiter_comms,
            disk=self.disk,
            loop=worker.loop,
        )
        run.worker_for = worker_for
        return run


class _Run(ShuffleRun[int, Any]):
    worker_for: dict[int, str]

    def _get_assigned_worker(self, i: int) -> str:
        return self.worker_for[i]

    def _shard_partition(self, data: list[pl.DataFrame], partition_id: int) -> dict[str, tuple[int, Any]]:
        """The first map sends even its empty buckets, so every bucket has a schema and none can pass as empty."""
        messages: dict[str, list[bytes]] = defaultdict(list)
        for bucket, rows in enumerate(data):
            if rows.height or partition_id == 0:
                body = rows.write_ipc_stream(None).getvalue()
                messages[self.worker_for[bucket]] += [_HEADER.pack(bucket, partition_id, len(body)), body]
        return {worker: (partition_id, b"".join(parts)) for worker, parts in messages.items()}

    async def _receive(self, data: list[tuple[int, Any]]) -> None:
        self.raise_if_closed()
        for source, message in data:
            if source not in self.received:
                self.received.add(source)
                self.total_recvd += len(message)
                await self._write_to_disk({(bucket,): shard for bucket, _, shard in _shards(message)})

    def _get_output_partition(self, partition_id: int, key: Key, **kwargs: Any) -> list[pl.DataFrame]:  # type: ignore[override]
        try:
            shards = sorted(self._read_from_disk((partition_id,)), key=lambda shard: shard[0])
        except DataUnavailable:
            return []
        return [rows for _, rows in shards]

    def read(self, path: Path) -> tuple[Any, int]:
        data = path.read_bytes()
        return [self.deserialize(shard) for _, _, shard in _shards(data)], len(data)

    def deserialize(self, buffer: Any) -> tuple[int, pl.DataFrame]:
        stream = io.BytesIO(buffer)
        _, source, _ = _HEADER.unpack(stream.read(_HEADER.size))
        return source, pl.read_ipc_stream(stream.read())
