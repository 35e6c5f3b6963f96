"""What a test run showed.

A reader is a module here, named in `READERS` in `statemachine/evidence/rules.py`, with four functions:
`is_run(step)`, `scope(step, root)`, `read(ending)` and `read_bare(text)`. `clingo.py` is the shortest.
`junit.py` alone differs, as it knows a run by the report that it wrote.
"""
