"""The formats of Spark's `to_number` and `to_char`, such as `S$999,990.00`."""

import functools
import re
from typing import NamedTuple

from sqlmr.errors import BindError

_FORMAT = re.compile(r"(MI|S)?(\$)?((?:[09]+(?:,[09]+)*)?)(?:\.([09]*))?(\$)?(PR|MI|S)?")


class NumberFormat(NamedTuple):
    """The marks `before` and `after` the digits are S, MI, $ and PR, which has a < before. `whole` has its commas."""

    before: tuple[str, ...]
    whole: str
    fraction: str | None
    after: tuple[str, ...]


@functools.lru_cache(maxsize=256)
def number_format(written: str) -> NumberFormat:
    found = _FORMAT.fullmatch(written.upper().replace("G", ",").replace("D", "."))
    if not found or not (found[3] or found[4]) or found[5] or (found[1] and found[1] == found[6]):
        raise BindError(f"{written[:80]!r} is no format of a number.")
    before = ("<" if found[6] == "PR" else None, found[1], found[2])
    return NumberFormat(tuple(filter(None, before)), found[3], found[4], (found[6],) if found[6] else ())
