import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tasks import renamed, shuffled

import expertbank
from expertbank.data import synthetic
from expertbank.percentages import digits
from expertbank.registry.store import Registry
from expertbank.settings import Policy


def text(version="champion"):
    """The report without its pictures' bytes, and how many pictures it has."""
    return re.subn(
        r"data:image/png;base64,[^\"]+",
        "",
        Path(expertbank.report(version)).read_text(encoding="utf-8"),
    )


def test_a_report_is_one_file_with_every_part(cli, home, tasks, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    assert cli("report").out.strip() == "expertbank-reports/expertbank-version-2.html"
    assert not opened
    assert cli("report", 1, "--browser").code == 0
    assert opened == [Path("expertbank-reports/expertbank-version-1.html").resolve().as_uri()]

    page, pictures = text()
    assert pictures == 2 and page.count("<polyline") == 4  # The noise region; two classes' curves
    assert not re.search(r'<script|<link|(src|href)="[^"]', page)
    assert re.findall("<h2>(.*)</h2>", page) == [
        "What changed", "What was discarded", "Figures", "Data", "Subgroups", "Robustness",
        "Limits", "Lineage", "Methods",
    ]  # fmt: skip
    measured = expertbank.evaluate(tasks["second"]).balanced_accuracy
    assert f"{digits(measured.value)} <small>({digits(measured.low)}–" in page
    assert "only for version 1" in page, "The first task was measured before the second came."
    assert all(digest in page for digest in Registry().get().digests.values())
    assert "In use." in page and "Small classes" in page
    assert "No domain has several tasks" in text(1)[0] and "Not in use." in text(1)[0]


def test_a_refusal_is_explained_and_names_no_file_or_patient(home, tasks, tiny):
    source = shuffled(tasks["third"], Path("source"))
    files = sorted(file.relative_to(source) for file in source.rglob("*.png"))
    shutil.copy(source / files[0], source / "JaneRoe.png")
    labels = [f"<i>{file.parent}" for file in files]
    table = pd.DataFrame({"path": [*files, "JaneRoe.png"], "label": [*labels, labels[0]]})
    table = table.assign(patient=[f"MRN{row}" for row in table.index], surname="JaneRoe")
    sites = ["JaneRoe's home", *(["<i>north", "south"] * 80)]
    table.assign(site=sites).to_csv(source / "labels.csv", index=False)
    outcome = expertbank.learn(source, "piles", settings=tiny)
    page, _ = text(outcome.version)
    assert "Refused." in page and "it was not learned" in page
    assert "&lt;i&gt;pile-0" in page and "&lt;i&gt;north" in page
    assert not re.search(r"<i>|JaneRoe|MRN|\.png", page)
    for file in home.rglob("figures.json"):
        assert not re.search("JaneRoe|MRN", file.read_text())


@pytest.mark.slow
def test_moves_and_video_keep_what_still_holds(home, tasks, tiny):
    waiting = expertbank.learn(
        tasks["third"], "third", settings=tiny, policy=Policy(manual_approval=True)
    )
    videos = synthetic.write_videos(Path("videos"), ("stripes", "dots", "clouds"), 2)
    expertbank.adaptify(tasks["first"], "first", videos=videos)
    assert "Waiting for approval." in text(waiting.version)[0]
    expertbank.promote(4)
    expertbank.promote(waiting.version, reason="<b>seen by the board")
    registry = Registry()
    for version in expertbank.history():
        registry.client.update_model_version(registry.name, str(version.number), "Reviewed")
    expertbank.retire("second")
    page, _ = text()
    assert "promote version 3" in page
    assert "The expert of “second”" in page and f"only for version {waiting.version}" in page
    assert "“first” on video" in page and "labels along a test video" in page
    assert "checks" not in page
    assert "shaded region" not in page, "Those plots were of other experts."
    approved, _ = text(waiting.version)
    assert "Waiting for approval." not in approved and "&lt;b&gt;seen by the board" in approved


def test_a_version_without_a_report_gets_one_and_a_purged_run_stops_nothing(home, tiny):
    expected = text()
    for file in home.rglob("report.html"):
        file.unlink()
    assert text() == expected
    for folder in home.glob("artifacts/*/artifacts/evaluation"):
        shutil.rmtree(folder)
    expertbank.retire("second")
    assert "Lineage" in text()[0]
    assert (
        expertbank.learn(
            renamed(Path("new"), mesh="mesh", rings="rings"), "new", settings=tiny
        ).verdict
        == "passed"
    )
