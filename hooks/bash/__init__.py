"""From the text of a shell command to its steps, and what each would do. Nothing here knows of checkpoints.

`Script(text, cwd).steps` has every program that a command runs, through chains, wrappers and launchers.
`code_of(script, step)` has the text behind a step that runs a script, a Makefile's target or a package's script.
The other modules each answer a question about a step, as `effects.changes(step)` does.
"""
