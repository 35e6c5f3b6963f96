"""A hash-chained, append-only log. It knows nothing of checkpoints."""
