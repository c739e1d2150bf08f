"""Turns a finding into a script that needs no boostwatch, and a bug report."""
