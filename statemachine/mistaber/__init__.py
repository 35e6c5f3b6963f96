"""Drop-in mode and the session file, which nothing below knows of."""
