"""Looking after a log: repairing it, and removing what nothing needs."""
