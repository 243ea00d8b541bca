"""The rules that Delta's protocol sets for a table's writers. A change that might break one is refused by its name."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlmr.compiler.operations import Operation
from sqlmr.runtime.storage.log import CONSTRAINTS, Json, LogState, item_types

_LATEST_WRITER_VERSION = 7
# Each of these asks nothing of a writer like sqlmr, or only what `rules_of` finds in the table's metadata.
_KNOWN_FEATURES = {
    "allowColumnDefaults",
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "columnMapping",
    "deletionVectors",
    "generatedColumns",
    "identityColumns",
    "invariants",
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
# By the start of a key in a column's metadata.
_COLUMN_RULES = {
    "delta.invariants": "an invariant on",
    "delta.generationExpression": "the generated column",
    "delta.identity.": "the identity column",
    "CURRENT_DEFAULT": "a default for",
    "__CHAR_VARCHAR_TYPE_STRING": "a length limit on",
}


_ALL = frozenset(Operation)
_WRITING_FILES = _ALL - {Operation.VACUUM}
_MAKING_VALUES = _WRITING_FILES - {Operation.DELETE, Operation.TRUNCATE, Operation.OPTIMIZE}
_REMOVING_ROWS = _WRITING_FILES - {Operation.INSERT, Operation.OPTIMIZE}


class Rule(NamedTuple):
    name: str
    forbids: frozenset[Operation]


def rules_of(
    log: LogState, written_types: Sequence[Any], enforced: Collection[str], odd_partitions: Sequence[str]
) -> Iterator[Rule]:
    """`written_types` are the Delta types in which sqlmr would write the table's columns.

    It knows the CHECK constraints that are `enforced`, and cannot spell the values of the `odd_partitions` columns.
    """
    if log.protocol.writer_version > _LATEST_WRITER_VERSION:
        yield Rule(f"the writer version {log.protocol.writer_version}", _ALL)
    for feature in sorted(set(log.protocol.writer_features) - _KNOWN_FEATURES):
        yield Rule(f"the writer feature {feature}", _ALL)
    for name in odd_partitions:
        yield Rule(f'partitions by "{name}"', _WRITING_FILES)
    for key, value in sorted(log.metadata["configuration"].items()):
        if key.lower().startswith(CONSTRAINTS) and key[len(CONSTRAINTS) :].lower() not in enforced:
            yield Rule(f'the CHECK constraint "{key.split(".", 2)[2]}"', _MAKING_VALUES)
        elif key == "delta.appendOnly" and value.lower() != "false":
            yield Rule(f"the property {key}", _REMOVING_ROWS)
        elif key == "delta.enableChangeDataFeed" and value.lower() != "false":
            yield Rule(f"a change data feed ({key})", _REMOVING_ROWS)
    for column, written in zip(log.columns, written_types, strict=True):
        for own in _with_nested(column):
            for start, rule in _COLUMN_RULES.items():
                if any(key.startswith(start) for key in own["metadata"]):
                    yield Rule(f'{rule} "{own["name"]}"', _MAKING_VALUES)
        if without_metadata(column["type"]) != written:
            yield Rule(f'a type that sqlmr cannot write, or a nested NOT NULL, in "{column["name"]}"', _WRITING_FILES)


def _with_nested(column: Json) -> Iterator[Json]:
    yield column
    yield from _fields_in(column["type"])


def _fields_in(kind: Any) -> Iterator[Json]:
    if isinstance(kind, dict):
        for item in item_types(kind):
            yield from _fields_in(item)
        for own in kind.get("fields", ()):
            yield from _with_nested(own)


def without_metadata(kind: Any) -> Any:
    """A Delta type, less the notes on its nested fields."""
    if isinstance(kind, dict):
        return {key: {} if key == "metadata" else without_metadata(part) for key, part in kind.items()}
    return list(map(without_metadata, kind)) if isinstance(kind, list) else kind
