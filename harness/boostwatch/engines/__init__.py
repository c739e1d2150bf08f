"""Where a case's steps run: in one process, or on a Dask or Ray cluster."""
