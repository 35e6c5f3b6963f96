"""The workflow file: `load` reads it, `translate` turns it into what the rules use."""
