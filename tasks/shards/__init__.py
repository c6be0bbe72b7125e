"""What Dask workers run. Nothing here imports Prefect."""
