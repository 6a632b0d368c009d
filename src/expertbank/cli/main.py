"""Runs one command, and turns its result or its failure into an exit code."""

import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import expertbank
from expertbank.cli import parser
from expertbank.errors import ExpertbankError


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = vars(parser.build().parse_args(arguments))
        command, as_json = options.pop("command"), options.pop("json")
        from expertbank.cli import views

        return views.show(command, getattr(expertbank, command)(**options), as_json)
    except ExpertbankError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 1)


def run() -> NoReturn:
    """The console script. A request to stop unwinds like Ctrl-C, so scratch space is removed."""
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    sys.exit(main())


def _fail(message: str, code: int) -> int:
    from expertbank.cli.terminal import tell

    tell(f"error: {message}")
    return code
