"""The executor on Dask: starts or reaches a cluster, and runs tasks on it."""
