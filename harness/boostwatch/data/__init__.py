"""Rows of a dataset, on the host or a device. Nothing here knows of XGBoost."""
