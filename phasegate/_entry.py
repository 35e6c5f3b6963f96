"""The two console scripts."""

import gc
import os
import sys


def _prefer_our_packages() -> None:
    """Under `PYTHONPATH=.` or `python -m`, a user's own `hooks/` or `events/` would be imported for ours."""
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    for name in ("events", "hooks", "statemachine"):
        __import__(name)
    del sys.path[0]


def hook() -> None:
    if "--wait" not in sys.argv:
        gc.disable()  # it lives for milliseconds, of which collecting during imports would take several
    _prefer_our_packages()
    from hooks.main import main  # noqa: PLC0415

    main(sys.argv[1:])


def command_line() -> None:
    _prefer_our_packages()
    if sys.argv[1:] == ["status", "--line"]:  # asked every few seconds, so it does without `click`
        from phasegate.views.status_line import line  # noqa: PLC0415

        if text := line():
            print(text)
        return
    from phasegate.cli.main import main  # noqa: PLC0415

    main()
