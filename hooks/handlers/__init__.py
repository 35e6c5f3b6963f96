"""One function for each kind of call."""
