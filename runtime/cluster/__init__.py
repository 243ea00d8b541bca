"""Runs jobs on a Dask cluster, and starts the local ones."""
