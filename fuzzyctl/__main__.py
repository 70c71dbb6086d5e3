"""The program's entry point. Ctrl-C ends the program quietly at any time, even during an import or a compilation."""

import os
import signal
import sys

_INTERRUPTED = 130


def run() -> None:
    """Run the command line. After Ctrl-C the exit code is 130, and there is no traceback."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def unraisable(event: "sys.UnraisableHookArgs") -> None:
        # Python would print and then ignore an interrupt that is raised in a callback from compiled code.
        if event.exc_type is KeyboardInterrupt:
            os._exit(_INTERRUPTED)
        sys.__unraisablehook__(event)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = unraisable
    try:
        from fuzzyctl.cli import main

        main()
    except (Exception, KeyboardInterrupt):
        # Libraries turn an interrupt into errors of their own.
        if not interrupted:
            raise
        sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    run()
