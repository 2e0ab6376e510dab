"""Run tasks on a Dask cluster. `connecting.py` and `partitions.py` can be imported without Dask."""
