"""Running jobs: in this process, on worker processes or on a Dask cluster. No runner knows what a job asks."""
