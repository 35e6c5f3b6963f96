"""The workflow file: reading it, and the presets."""
