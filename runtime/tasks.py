"""What one task does: read its inputs, run its stage's operators, and cut the result into buckets."""

from __future__ import annotations

import pickle
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from sqlmr.compiler.algebra.relations import Columns, Leaf, Project, Relation, Union
from sqlmr.compiler.algebra.scalars import Call, bigint
from sqlmr.compiler.pipeline import deep_recursion
from sqlmr.compiler.planner.stages import Concat, Shuffle
from sqlmr.errors import DataError, Error, SourceError
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.operators import only, run
from sqlmr.runtime.outputs import Held, Metrics, Output, concatenated, runs, size_of
from sqlmr.runtime.shuffle.buckets import into_buckets


class Split(Protocol):
    """One task's share of a table."""

    def read(self) -> pl.LazyFrame:
        """The wanted fields, in order. With none wanted, any columns that have the right number of rows."""


@dataclass(frozen=True, eq=False)
class Slot(Leaf):
    """A leaf as a task sees it: input `number`, of which it wants the columns `names`, or else all."""

    number: int
    names: tuple[str, ...] | None = None
    merge_by: Columns = ()


@dataclass(frozen=True)
class Upstream:
    """An input that is a bucket of the task's `dependency`-th dependency."""

    dependency: int
    bucket: int


@dataclass(frozen=True)
class Program:
    """What all tasks of a stage have in common."""

    root: Relation
    shuffle: Shuffle | None

    def pickled(self) -> bytes:
        return pickle.dumps(self)


def run_task(program: Program | bytes, index: int, inputs: dict[int, Split | Upstream], *dependencies: Held) -> Held:
    def read(leaf: Leaf) -> pl.LazyFrame:
        assert isinstance(leaf, Slot)
        source = inputs[leaf.number]
        if not isinstance(source, Upstream):
            return _as_columns(source.read(), leaf.outputs, None)
        frames = runs(dependencies[source.dependency], source.bucket)
        if not leaf.merge_by:
            return _as_columns(concatenated(frames).lazy(), leaf.outputs, leaf.names)
        sorted_runs = [_as_columns(frame.lazy(), leaf.outputs, leaf.names) for frame in frames]
        return pl.merge_sorted(sorted_runs, [name_of(key) for key in leaf.merge_by])

    started = time.perf_counter()
    with deep_recursion(), translating_errors():
        own: Program = pickle.loads(program) if isinstance(program, bytes) else program
        pipeline = only(run(_for_task(own.root, index), read), {c: c for c in own.root.columns}, "filler")
        rows = pipeline.collect(engine="streaming")
        buckets = into_buckets(rows, own.shuffle) if own.shuffle else [rows]
    sizes = tuple(bucket.height for bucket in buckets), tuple(map(size_of, buckets))
    return [Output(buckets, Metrics(time.perf_counter() - started, *sizes))]


def _as_columns(frame: pl.LazyFrame, columns: Columns, names: Sequence[str] | None) -> pl.LazyFrame:
    if not columns:
        return only(frame, {}, temporary())
    sources = map(pl.col, names) if names else map(pl.nth, range(len(columns)))
    return frame.select(source.alias(name_of(column)) for source, column in zip(sources, columns, strict=True))


def branch_of(node: Concat, index: int) -> tuple[int, int]:
    """Which branch a task runs, and which of that branch's tasks it is."""
    for branch, tasks in enumerate(node.tasks):
        if index < tasks:
            return branch, index
        index -= tasks
    raise IndexError(index)


def _for_task(node: Relation, index: int) -> Relation:
    if isinstance(node, Concat):
        branch, index = branch_of(node, index)
        return Union((_for_task(node.branches[branch], index),), (node.sources[branch],), node.outputs)
    if isinstance(node, Project):
        numbered = {c for c, value in node.computed.items() if isinstance(value, Call) and value.name == "task_number"}
        if numbered:
            node = node.but(items=tuple((c, bigint(index) if c in numbered else value) for c, value in node.items))
    return node.map_inputs(lambda source: _for_task(source, index))


@contextmanager
def translating_errors() -> Iterator[None]:
    """Polars adds its own expression to the errors that kernels raise, which means nothing to the user."""

    def cause(error: BaseException) -> str:
        return re.split(r"\n\n(?:This error occurred|Resolved plan)", str(error))[0].strip()

    try:
        yield
    except Error as error:
        raise type(error)(cause(error)) from None
    except OSError as error:
        raise SourceError(cause(error)) from None
    except MemoryError:
        raise DataError("A task ran out of memory.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Error(f"A task failed: {cause(error)}") from error
