"""The settings that SET changes."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

from sqlmr.compiler import time_zones
from sqlmr.compiler.costs.rates import Rates, default_rates
from sqlmr.errors import BindError, UnsupportedError, did_you_mean

MAX_REDUCERS = 1_000_000

# Where tasks run: in the client with no cluster, on a worker in the client's process, or in other processes.
Hosting = Literal["client", "embedded", "processes"]

_LIBRARY_BYTES = 350_000_000
_IDLE_BYTES = 260_000_000  # the part of that which a worker always holds
_LOWEST_LIMIT = 500_000_000
_MEMORY_PER_TASK_BYTE = 10
_SHARE_KEPT = 0.25

_NULL_ORDERS = (
    "nulls_last",
    "nulls_first",
    "nulls_first_on_asc_last_on_desc",
    "nulls_last_on_asc_first_on_desc",
)


_OF_DUCKDB = {
    **dict.fromkeys(("threads", "memory_limit", "max_memory"), "Choose the cluster's size when you connect."),
}
_SYNONYMS = {"schema": "search_path"}

BINARY = "binary"
# Each collation, and the function that gives a text's key. Several are applied in this order.
COLLATIONS = {"nfc": "nfc_normalize", "noaccent": "strip_accents", "nocase": "lower"}


def parse_collation(value: object) -> str:
    """A collation's one spelling: `noaccent.nocase` for `NOCASE.NOACCENT`."""
    if (name := str(value).lower()) in ("", BINARY, "c", "posix"):
        return BINARY
    if not set(name.split(".")) <= COLLATIONS.keys():
        raise ValueError("binary, or nocase, noaccent and nfc joined by dots")
    return ".".join(step for step in COLLATIONS if step in name.split("."))


def parse_size(value: object) -> int:
    """Bytes, from a number or from text such as '64MB' or '2 GiB'."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?)\s*(?:([kmgtp])(i?))?b?", str(value).strip().lower())
    if not found:
        raise ValueError("a size such as 0, 1000000 or '64MB'")
    base = 1024 if found[3] else 1000
    return int(float(found[1]) * base ** ("kmgtp".index(found[2]) + 1 if found[2] else 0))


def _positive_size(value: object) -> int:
    if size := parse_size(str(value).removesuffix("/s")):
        return size
    raise ValueError("a size above 0")


def _seconds(value: object) -> float:
    found = re.fullmatch(r"(\d+\.?\d*(?:e-\d\d?)?)\s*(s|ms|us)?", str(value).strip().lower())
    if not found:
        raise ValueError("a time such as '10ms', or a number of seconds")
    return float(found[1]) / {"ms": 1e3, "us": 1e6}.get(found[2], 1)


def _count(least: int, most: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if not re.fullmatch(r"\d{1,30}", str(value)) or not least <= int(str(value)) <= most:
            raise ValueError(f"a whole number from {least} to {most:,}")
        return int(str(value))

    return parse


def _choice(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).lower().replace(" ", "_")
        if word not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return word

    return parse


def _flag(value: object) -> bool:
    return _choice("true", "false", "on", "off", "1", "0")(value) in ("true", "on", "1")


def _time_zone(value: object) -> str:
    if name := time_zones.zone_named(str(value)):
        return name
    raise BindError(time_zones.unknown_zone(str(value)))


def _calendar(value: object) -> str:
    if str(value).lower() != "gregorian":
        raise UnsupportedError(f"The calendar {value!r} is not supported. The only one is 'gregorian'.")
    return "gregorian"


def _names(value: object) -> tuple[str, ...]:
    return tuple(name.strip().strip('"') for name in str(value).split(",") if name.strip())


def _setting(default: Any, parse: Callable[[object], Any]) -> Any:
    return dataclasses.field(default=default, metadata={"parse": parse})


@dataclass(frozen=True)
class Settings:
    shuffle: str = _setting("auto", _choice("auto", "memory", "disk"))
    join_algorithm: str = _setting("auto", _choice("auto", "hash", "sort_merge"))
    broadcast_bytes: int | None = _setting(None, parse_size)
    reducers: int = _setting(0, _count(0, MAX_REDUCERS))
    split_rows: int = _setting(0, _count(0, 10**15))
    adaptive: bool = _setting(True, _flag)
    recursion_limit: int = _setting(10_000, _count(1, 10**9))
    worker_wait: float = _setting(10.0, _seconds)
    integer_division: bool = _setting(False, _flag)
    default_null_order: str = _setting("nulls_last", _choice(*_NULL_ORDERS))
    default_order: str = _setting("asc", _choice("asc", "desc", "ascending", "descending"))
    default_collation: str = _setting(BINARY, parse_collation)
    ieee_floating_point_ops: bool = _setting(True, _flag)
    order_by_non_integer_literal: bool = _setting(False, _flag)
    scalar_subquery_error_on_multiple_rows: bool = _setting(True, _flag)
    timezone: str = _setting(time_zones.UTC, _time_zone)
    calendar: str = _setting("gregorian", _calendar)
    search_path: tuple[str, ...] = _setting((), _names)
    partition_overwrite_mode: str = _setting("auto", _choice("auto", "static", "dynamic"))

    # The hardware that explain plans and costs for. 0 means that of the connection.
    page_size: int = _setting(1_000_000, _positive_size)
    buffer_pages: int = _setting(0, _count(0, 10**15))
    seek_time: float = _setting(0.0001, _seconds)
    disk_bandwidth: int = _setting(1_000_000_000, _positive_size)
    network_bandwidth: int = _setting(1_250_000_000, _positive_size)
    workers: int = _setting(0, _count(0, 10**6))

    def set(self, name: str, value: object) -> Self:
        field = self._field(name)
        try:
            return dataclasses.replace(self, **{field.name: field.metadata["parse"](value)})
        except ValueError as wanted:
            raise BindError(f"Cannot set {field.name} to {value!r}: it takes {wanted}.") from None

    def get(self, name: str) -> object:
        value = getattr(self, self._field(name).name)
        return ",".join(value) if isinstance(value, tuple) else value

    def reset(self, name: str) -> Self:
        field = self._field(name)
        changes: dict[str, Any] = {field.name: field.default}
        return dataclasses.replace(self, **changes)

    def imagined(self, real: "Resources") -> "Resources":
        """The cluster that the hardware profile describes."""
        workers, memory = self.workers or real.workers, self.buffer_pages * self.page_size or real.memory
        hosting = "processes" if workers > 1 else real.hosting
        return dataclasses.replace(real, workers=workers, memory=memory, hosting=hosting)

    def rates(self, resources: "Resources") -> Rates:
        """Those of the machines, with the profile's disk and network."""
        return resources.rates.with_bandwidths(self.disk_bandwidth, self.network_bandwidth)

    def nulls_first(self, descending: bool) -> bool:
        order = self.default_null_order
        return order.startswith("nulls_first") != (descending and order.endswith("on_desc"))

    def _field(self, name: str) -> dataclasses.Field[Any]:
        fields, name = {field.name: field for field in dataclasses.fields(self)}, _SYNONYMS.get(name.lower(), name)
        if advice := _OF_DUCKDB.get(name.lower()):
            raise UnsupportedError(f"The setting {name} is not supported. {advice}")
        if name.lower() not in fields:
            raise BindError(f'There is no setting "{name}".{did_you_mean(name, fields)}')
        return fields[name.lower()]


@dataclass(frozen=True)
class Resources:
    """The cluster that a plan is made for. `slots` is how many tasks one worker runs at once, on so many `cores`."""

    workers: int
    slots: int
    memory: int
    cores: float = 1
    hosting: Hosting = "processes"
    rates: Rates = dataclasses.field(default_factory=default_rates)

    @property
    def total_slots(self) -> int:
        return self.workers * self.slots

    @property
    def usable(self) -> float:
        """What is left after Python and its libraries."""
        return max(self.memory - _LIBRARY_BYTES, self.memory / 4)

    @property
    def task_bytes(self) -> float:
        """How much one task may take in. It peaks at several times that."""
        return self.usable / self.slots / _MEMORY_PER_TASK_BYTE

    @property
    def limit(self) -> int:
        """A limit too low to be kept counts as the lowest that can be."""
        return max(self.memory, _LOWEST_LIMIT)

    @property
    def task_room(self) -> float:
        """How much one task may use at its peak, if the rows that the worker keeps make way for it."""
        return (self.limit - _IDLE_BYTES) / self.slots

    @property
    def kept_bytes(self) -> float:
        """How much of tasks' outputs a worker keeps in RAM."""
        return self.usable * _SHARE_KEPT
