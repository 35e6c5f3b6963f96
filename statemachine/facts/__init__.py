"""What the files say of a state. Nothing here appends to a log."""
