"""Status, history, the review sheet and the report, as plain data."""
