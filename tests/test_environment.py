"""Python reads from the environment whatever the command line does."""

import shutil
from pathlib import Path

import pytest

import expertbank
from expertbank.cli import parser
from expertbank.data import synthetic
from expertbank.errors import GateError
from expertbank.settings import Policy


@pytest.fixture
def policy_in_environment(monkeypatch):
    def set_to(text):
        Path("policy.yaml").write_text(text)
        monkeypatch.setenv("EXPERTBANK_POLICY", "policy.yaml")

    return set_to


def test_no_function_gets_past_manual_approval(home, tasks, tiny, policy_in_environment):
    policy_in_environment("manual_approval: true")
    shutil.copytree(tasks["third"], "landing/watched")
    Path("landing/watched/_SUCCESS").touch()
    videos = synthetic.write_videos(Path("videos"), ("stripes", "dots"), 2)
    verdicts = [
        expertbank.learn(tasks["third"], "learned", settings=tiny).verdict,
        expertbank.backfill({"backfilled": tasks["third"]}, settings=tiny).verdict,
        expertbank.watch("landing", once=True, settings=tiny)[0].state,
        expertbank.adaptify(tasks["first"], "first", videos=videos).verdict,
    ]
    assert (verdicts, expertbank.status().version) == (["waiting"] * 4, 2)


def test_promote_takes_the_given_policy_and_else_the_environments(
    home, tasks, tiny, policy_in_environment
):
    policy_in_environment("min_separation: 1000000")
    expertbank.learn(tasks["third"], "third", settings=tiny, policy=Policy(manual_approval=True))
    expertbank.rollback()
    with pytest.raises(GateError):
        expertbank.promote(3)
    assert expertbank.promote(3, policy=Policy()).tasks == ["first", "third"]


def test_the_command_line_itself_reads_no_variable():
    modules = Path(parser.__file__).parent.glob("*.py")
    assert not [
        m.name for m in modules if any(w in m.read_text() for w in ("os.environ", "getenv"))
    ]
