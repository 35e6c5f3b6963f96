"""A log that is open: its state, its snapshots, its records, and appending to it."""
