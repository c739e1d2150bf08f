"""A reproducible benchmark and regression harness for XGBoost's GPU trainer."""

__version__ = "0.1.0"
