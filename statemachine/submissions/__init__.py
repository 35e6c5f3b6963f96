"""Submissions: the files that a checkpoint hands to its reviewer, and whether they have changed since."""
