"""Turns a BUILD into an importable, cached XGBoost, apart from the user's environment."""
