"""Python reads from the environment whatever the command line does."""

import os
import shutil
from pathlib import Path

import pytest

import expertbank
from expertbank.cli import parser
from expertbank.data import synthetic
from expertbank.errors import GateError
from expertbank.registry.store import Registry
from expertbank.settings import Policy


@pytest.fixture
def policy_in_environment(monkeypatch):
    def set_to(text):
        Path("policy.yaml").write_text(text)
        monkeypatch.setenv("EXPERTBANK_POLICY", "policy.yaml")

    return set_to


def test_no_function_gets_past_manual_approval(home, tasks, tiny, policy_in_environment):
    """Only the first run is told of it, and the last ones meet a stale policy without it."""
    policy_in_environment("manual_approval: true")
    verdicts = [expertbank.learn(tasks["third"], "learned", settings=tiny).verdict]
    del os.environ["EXPERTBANK_POLICY"]
    verdicts.append(expertbank.backfill({"backfilled": tasks["third"]}, settings=tiny).verdict)

    policy_in_environment("manual_approval: false")
    shutil.copytree(tasks["third"], "landing/watched")
    Path("landing/watched/_SUCCESS").touch()
    verdicts.append(expertbank.watch("landing", once=True, settings=tiny)[0].state)
    videos = synthetic.write_videos(Path("videos"), ("stripes", "dots"), 2)
    verdicts.append(expertbank.adaptify(tasks["first"], "first", videos=videos).verdict)
    assert (verdicts, expertbank.status().version) == (["waiting"] * 4, 2)


def test_a_change_of_policy_is_recorded_and_only_a_plain_no_ends_approval(home, monkeypatch):
    monkeypatch.setenv("EXPERTBANK_USER", "reviewer")
    for policy, waits in (
        (Policy(manual_approval=True), True),
        (Policy(regression_set="kept"), True),
        (None, True),
        (Policy(manual_approval=False), False),
    ):
        expertbank.promote("champion", policy=policy, reason="the board's decision")
        assert expertbank.status().policy.manual_approval is waits
    moves = expertbank.history()[-1].moves
    assert {(move.user, move.reason) for move in moves} == {("reviewer", "the board's decision")}
    assert [move.action.partition(": ")[2] for move in moves] == [
        "manual_approval from false to true",
        "regression_set from null to a new source",
        "regression_set from one source to null, manual_approval from true to false",
    ]


def test_a_policy_that_was_edited_into_nonsense_stops_every_change(home, cli):
    Registry().client.set_registered_model_tag("expertbank", "policy", "manual")
    assert (cli("rollback").code, Registry().get().number) == (2, 2)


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
