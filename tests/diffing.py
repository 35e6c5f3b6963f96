"""The difference between two texts, as a review has it."""

from phasegate.statemachine.git.diffs import Change, of_changes


def compare(path, kind, old, new):
    texts = {name: text for name, text in {"old": old, "new": new}.items() if text is not None}
    return of_changes([Change(path, kind, "old", "new")], texts)[0]
