"""Starts, limits and ends workers. Never imports XGBoost or opens CUDA."""
