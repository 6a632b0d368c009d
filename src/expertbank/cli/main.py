"""Runs one command, and turns its result or its failure into an exit code."""

import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import expertbank
from expertbank import garbage
from expertbank.cli import parser
from expertbank.cluster import Cluster
from expertbank.errors import NO_MEMORY, ExpertbankError

OUTPUT_OPTIONS = ("routers", "check")
"""These change what is printed or the exit code, and not the result."""


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = vars(parser.build().parse_args(arguments))
        command, as_json = options.pop("command"), options.pop("json")
        from expertbank.cli.output import labelling, removals, results

        if command in ("serve", "watch"):
            garbage.collect_as_usual()
        if command == "watch":  # It may never return, so it reports as it goes.
            options["on_record"] = partial(results.show_record, as_json=as_json)
        if command in removals.PLANS:
            options["yes"] = partial(removals.consent, command, options.get("yes", False))
        if command == "predict":  # It may label a million images, so it too prints as it goes.
            return labelling.run(options, as_json)
        shown = [f"--{name}" for name in OUTPUT_OPTIONS if options.pop(name, False)]
        form = " ".join([command, *shown])
        return results.show(form, getattr(expertbank, command)(**_with_cluster(options)), as_json)
    except ExpertbankError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except MemoryError:
        return _fail(NO_MEMORY, 1)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 1)
    except Exception as error:
        from expertbank import disks

        # A library may have wrapped a disk's failure in an error of its own.
        if message := disks.message(error):
            return _fail(message, 1)
        raise


def run() -> NoReturn:
    """The console script. A request to stop unwinds like Ctrl-C, so scratch space is removed."""
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    garbage.collect_rarely()
    sys.exit(main())


def _with_cluster(options: dict[str, Any]) -> dict[str, Any]:
    """Put options such as `--image` into the cluster's settings, in place of its file's values."""
    keys = [key for key in options if key.startswith("cluster.")]
    if given := {key.removeprefix("cluster."): options.pop(key) for key in keys}:
        options["cluster"] = replace(Cluster.of(options.get("cluster")), **given)
    return options


def _fail(message: str, code: int) -> int:
    from expertbank.cli.output.terminal import tell

    tell(f"error: {message}")
    return code
