"""Long runs that are killed, or overtaken by another run."""

import signal
from pathlib import Path

import forks
import pytest

import expertbank
from expertbank.data import synthetic
from expertbank.registry.references import load_model


def test_a_killed_run_resumes_and_leaves_no_checkpoint(cli, tasks, tiny, scratch_root):
    command = (
        "learn",
        tasks["third"],
        "--task",
        "third",
        "--recipe",
        "finetune",
        "--settings",
        tiny,
    )
    assert (
        forks.run(*command, kill_at="expertbank.bank.finetuning.training:_Trainer.end_epoch").code
        == -signal.SIGKILL
    )
    resumed = cli(*command)
    assert (resumed.code, "Resuming from a checkpoint" in resumed.err) == (0, True)
    assert not list(Path(".expertbank/checkpoints").rglob("*"))
    assert cli(*command, "--json").json["verdict"] == "skipped"


@pytest.mark.parametrize(("meanwhile", "code"), [("third", 0), ("first", 1)])
def test_the_champion_moves_while_a_smoother_is_chosen(home, tasks, tiny, meanwhile, code):
    videos = synthetic.write_videos(Path("videos"), ("stripes", "dots", "clouds"), 4)
    command = ("adaptify", tasks["first"], "--task", "first", "--videos", videos)
    paused = forks.Fork(*command, stop_at="expertbank.registry.transaction:locked").stopped()
    expertbank.learn(tasks[meanwhile], meanwhile, settings=tiny, seed=1)
    assert paused.resume().finish().code == code
    champion = load_model("champion", "expertbank", None, Path()).bank
    assert meanwhile in champion.tasks
    assert (champion.expert("first").smoother is None) == bool(code)
