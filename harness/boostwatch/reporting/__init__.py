"""Presents plans and results. Decides nothing."""
