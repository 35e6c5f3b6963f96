"""Logs on a server that a team shares."""
