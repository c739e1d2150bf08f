"""Suites, cases and records: frozen values, checked once on the way in."""
