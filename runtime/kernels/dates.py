"""Registers the kernels of the package `temporal`, whose lower modules the registry itself needs."""

from sqlmr.runtime.kernels.temporal import (
    arithmetic,
    constructors,
    conversions,
    intervals,
    outside,
    parts,
    periods,
    strftime,
    strptime,
)

__all__ = [
    "arithmetic",
    "constructors",
    "conversions",
    "intervals",
    "outside",
    "parts",
    "periods",
    "strftime",
    "strptime",
]
