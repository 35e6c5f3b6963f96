"""The two console scripts. Installed scripts name this module, so it keeps its name."""

import gc
import sys

from phasegate import deferred


def hook() -> None:
    if "--wait" not in sys.argv:
        gc.disable()  # it lives for milliseconds, of which collecting during imports would take several
    deferred.install_for_the_hook()
    from phasegate.hooks.main import main  # noqa: PLC0415

    _prepare()
    main(sys.argv[1:])


def command_line() -> None:
    # That is asked every few seconds, so it loads as little as a hook.
    is_a_line = sys.argv[1:] == ["status", "--line"]
    (deferred.install_for_the_hook if is_a_line else deferred.install)()
    _prepare()
    if is_a_line:
        gc.disable()
        from phasegate.cli.status_line import status_line  # noqa: PLC0415

        if text := status_line():
            print(text)
        return
    from phasegate.cli.main import main  # noqa: PLC0415

    main()


def _prepare() -> None:
    from phasegate.statemachine import system  # noqa: PLC0415

    system.prepare()
