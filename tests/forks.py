"""Commands in real processes that start quickly, and can be signalled at an exact point."""

import ctypes
import json
import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

import psutil
from commands import Result

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "expertbank.steps.learn.register",
        "expertbank.registry.served",
        "expertbank.registry.cards.reporting",
        "great_expectations",
        "sklearn.metrics",
        "timm",
        "torch._dynamo",
        "mlflow.store.tracking.sqlalchemy_store",
    ]
)


class Fork:
    """`kill_at` and `stop_at` name a function, as `module:name`, on whose first call to do so."""

    def __init__(self, *arguments, kill_at=None, stop_at=None, largest_file=None, as_user=False):
        self._folder = Path(tempfile.mkdtemp(dir=".", prefix=".fork")).resolve()
        traps = {kill_at: signal.SIGKILL, stop_at: signal.SIGSTOP}
        job = (
            list(map(str, arguments)),
            self._folder,
            dict(os.environ),
            traps,
            largest_file,
            as_user,
        )
        self.process = CONTEXT.Process(target=_run, args=job, daemon=True)
        self.process.start()

    def stopped(self):
        watched = psutil.Process(self.process.pid)
        until(lambda: not self.process.is_alive() or watched.status() == psutil.STATUS_STOPPED)
        assert self.process.is_alive(), self.finish()
        return self

    def resume(self):
        os.kill(self.process.pid, signal.SIGCONT)
        return self

    def said(self, text):
        until(lambda: any(text in self._read(name) for name in ("out", "err")))
        return self

    def lines(self):
        return [json.loads(line) for line in self._read("out").splitlines()]

    def finish(self):
        self.process.join(180)
        return Result(self.process.exitcode, self._read("out"), self._read("err"))

    def _read(self, name):
        return (self._folder / name).read_text() if (self._folder / name).exists() else ""


def run(*arguments, **options):
    return Fork(*arguments, **options).finish()


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)


def _run(arguments, folder, environment, traps, largest_file, as_user):
    from expertbank.cli import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder.parent)
    tempfile.tempdir = None
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(folder / name, os.O_WRONLY | os.O_CREAT), descriptor)
    for target, number in traps.items():
        if target:
            _trap(target, number)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if as_user:  # Without its capabilities, even root is bound by a file's mode.
        ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)())
    sys.argv[1:] = arguments
    main.run()


def _trap(target, number):
    module, _, path = target.partition(":")
    *owners, name = path.split(".")
    owner = pkgutil.resolve_name(f"{module}:{'.'.join(owners)}" if owners else module)
    original = getattr(owner, name)

    def trapped(*arguments, **options):
        setattr(owner, name, original)
        os.kill(os.getpid(), number)
        return original(*arguments, **options)

    setattr(owner, name, trapped)
