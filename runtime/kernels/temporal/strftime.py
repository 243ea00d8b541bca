"""The kernel of `strftime`."""

import functools
from collections.abc import Callable

import numpy as np

from sqlmr.compiler.functions.time_formats import Conversion, pieces_of
from sqlmr.runtime.kernels.temporal import gregorian
from sqlmr.runtime.kernels.temporal.batch import Batch
from sqlmr.runtime.kernels.temporal.counts import HOUR, MINUTE, SECOND, Counts, modulo, quotient
from sqlmr.runtime.kernels.temporal.spelling import write_offset
from sqlmr.runtime.kernels.temporal.texts import Texts
from sqlmr.runtime.kernels.temporal.vectorize import numpy_kernel
from sqlmr.runtime.kernels.temporal.zones import WallClock, micros_of, wall_clock_of, zone_named


def _week(since_start: Counts, days: Counts) -> Counts:
    """The days before the year's first start of a week are in week 0."""
    return (gregorian.day_of_year(days) + 6 - since_start) // 7


def _number(code: str, wall: WallClock) -> Counts:
    days, micros = wall
    numbers: dict[str, Callable[[], Counts]] = {
        "d": lambda: gregorian.day(days),
        "m": lambda: gregorian.month(days),
        "y": lambda: modulo(np.abs(gregorian.year(days)), 100),
        "j": lambda: gregorian.day_of_year(days),
        "w": lambda: gregorian.since_sunday(days),
        "u": lambda: gregorian.since_monday(days) + 1,
        "U": lambda: _week(gregorian.since_sunday(days), days),
        "W": lambda: _week(gregorian.since_monday(days), days),
        "V": lambda: gregorian.iso_week(days),
        "H": lambda: quotient(micros, HOUR),
        "I": lambda: modulo(quotient(micros, HOUR) + 11, 12) + 1,
        "M": lambda: modulo(quotient(micros, MINUTE), 60),
        "S": lambda: modulo(quotient(micros, SECOND), 60),
        "g": lambda: modulo(micros, SECOND) // 1000,
        "f": lambda: modulo(micros, SECOND),
    }
    return numbers[code]()


@functools.cache
def names_for(code: str) -> tuple[str, ...]:
    """Those that %a, %A, %b or %B stands for."""
    names = gregorian.DAY_NAMES if code in "aA" else gregorian.MONTH_NAMES
    return names if code.isupper() else tuple(name[:3] for name in names)


@numpy_kernel("strftime", on_infinity="keep", fixed_from=1)
def _strftime(batch: Batch, values: Counts, written: str, zone_name: str = "UTC") -> Texts:
    kind, zone, texts = batch.types[0], zone_named(zone_name), Texts()
    wall = wall_clock_of(values, kind, zone)
    for piece in pieces_of(written):
        match piece:
            case str():
                texts.literal(piece)
            case Conversion("a" | "A" as code):
                texts.choice(names_for(code), gregorian.since_monday(wall.days))
            case Conversion("b" | "B" as code):
                texts.choice(names_for(code), gregorian.month(wall.days) - 1)
            case Conversion("p"):
                texts.choice(("AM", "PM"), wall.micros // (12 * HOUR))
            case Conversion("Y" | "G" as code):
                years = gregorian.year(wall.days) if code == "Y" else gregorian.iso_year(wall.days)
                texts.number(years.clip(0, None), 4, years >= 0)
                texts.signed(years, 1, years < 0)
            case Conversion("n"):
                nanos = values if kind.has_nanos else wall.micros * 1000
                texts.number(modulo(nanos, 1000 * SECOND), 9)
            case Conversion("z"):
                write_offset(texts, zone.offset_at(micros_of(values, kind)))
            case Conversion("Z"):
                texts.literal(zone_name if kind.is_instant else "")
            case Conversion(code, digits, is_padded):
                texts.number(_number(code, wall), digits if is_padded else 1)
    return texts
