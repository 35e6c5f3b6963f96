"""`run` gates, and asks: a human's yes to one command, or to writing under one pattern."""
