"""Pure functions from records to verdicts. docs/verdicts.md has the reasoning."""
