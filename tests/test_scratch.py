"""Images and features leave the disk when a run ends, however it ends."""

import signal

import commands
import pytest

import expertbank
from expertbank.errors import DataError
from expertbank.scratch import scratch


@pytest.mark.slow
def test_after_success_and_refusal(scratch_root, tasks, tiny):
    expertbank.learn(tasks["third"], "t", settings=tiny)
    with pytest.raises(DataError):
        expertbank.learn(tasks["third"], "t", classes=["mesh"])
    assert not list(scratch_root.glob("expertbank-*"))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_after_a_signal(scratch_root, tasks, tiny, cli, stop):
    process = commands.start("learn", tasks["third"], "--task", "t", "--settings", tiny)
    commands.wait_for(process, "Validating")
    process.send_signal(stop)
    assert "Traceback" not in commands.finish(process).err
    assert bool(list(scratch_root.rglob("pixels-*.bin"))) == (stop == signal.SIGKILL)
    cli("validate", tasks["third"])
    assert not list(scratch_root.glob("expertbank-*"))


def test_a_live_runs_folder_is_private_and_left_alone(scratch_root):
    with scratch() as first:
        with scratch():
            pass
        assert first.stat().st_mode & 0o777 == 0o700
