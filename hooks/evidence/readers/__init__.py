"""A file per kind of evidence. A reader finds its runs among a command's steps, and reads how they ended.

`results.py` names the functions that one has.
"""
