"""Putting phasegate in a project, checking it, and showing it off."""
