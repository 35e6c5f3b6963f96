"""A project's log: where it is, its state, and its records."""
