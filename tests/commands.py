"""Running the command line, and reading what it printed."""

import json
import subprocess
import sys
from typing import NamedTuple

EXPERTBANK = [sys.executable, "-m", "expertbank"]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def start(*arguments, **options):
    command = [*EXPERTBANK, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def finish(process):
    out, err = process.communicate(timeout=240)
    return Result(process.returncode, out, err)


def run(*arguments, **options):
    """In a process of its own."""
    return finish(start(*arguments, **options))


def wait_for(process, text):
    """Returns once the command has printed `text` as progress."""
    seen = []
    for line in process.stderr:
        seen.append(line)
        if text in line:
            return
    raise AssertionError(f"The command ended without printing {text!r}: {''.join(seen)}")
