"""EXPLAIN (TRACE): runs a query's stages on a few rows, and shows every row on its way."""
