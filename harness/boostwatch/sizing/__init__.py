"""A model of a case's memory, and the search for the most rows that fit."""
