"""Signal handlers that let a command clean up before it exits."""

import signal
import sys
from collections.abc import Callable


def exit_on_signal(signal_number: int, _frame: object = None) -> None:
    """Raise SystemExit with the shell's exit status for `signal_number`, so that temporary files are removed."""
    sys.exit(128 + signal_number)


def set_hangup_handler(handler: Callable[[int], None]) -> None:
    """Call `handler` on the first SIGHUP, unless SIGHUP is ignored, as under `nohup`."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return

    def handle_hangup(signal_number: int, _frame: object) -> None:
        # A closed terminal sends SIGHUP twice, and the second must not interrupt the cleanup.
        signal.signal(signal_number, signal.SIG_IGN)
        handler(signal_number)

    signal.signal(signal.SIGHUP, handle_hangup)
