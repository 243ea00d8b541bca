"""Statements, the catalog, cached tables and results: what a connection talks to."""
