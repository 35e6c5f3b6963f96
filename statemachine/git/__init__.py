"""Asking git about a working tree, through its stable interfaces alone."""
