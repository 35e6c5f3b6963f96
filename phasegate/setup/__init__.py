"""Putting phasegate in a project, checking it, upgrading it, and taking it out."""
