"""Kernels that mean what Java's library does, for the dialects of the engines that run on it."""

from sqlmr.runtime.kernels.java import dates, hashes, number_texts, regexes, texts

__all__ = ["dates", "hashes", "number_texts", "regexes", "texts"]
