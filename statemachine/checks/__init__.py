"""Checks: commands and patterns that a file must pass."""
