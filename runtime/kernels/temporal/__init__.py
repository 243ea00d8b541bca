"""Kernels for dates, times, timestamps and intervals.

They compute on the values' counts of days or microseconds, with NumPy. Polars' own calendar ends short of SQL's, has
no infinity, and takes its time zones from a built-in table that is older than `tzdata`.

Where the arguments have known bounds, `tracing` records the same function as a Polars expression of integer arithmetic.
"""
