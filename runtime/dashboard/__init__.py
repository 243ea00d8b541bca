"""The SQL page of the Dask dashboard."""
