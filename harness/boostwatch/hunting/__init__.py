"""Searches for cases that break a build, and shrinks them."""
