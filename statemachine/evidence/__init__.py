"""Evidence: the test runs that a checkpoint needs before its review."""
