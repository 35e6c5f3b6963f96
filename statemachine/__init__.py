"""Checkpoints, gates and their rooms. docs/architecture.md says where to begin."""
