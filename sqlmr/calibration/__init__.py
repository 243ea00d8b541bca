"""Fits the cost model's rates to a machine, by timing queries whose work it can count."""
