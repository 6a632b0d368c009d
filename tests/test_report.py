import re
import shutil
from pathlib import Path

import pandas as pd
from tasks import renamed, shuffled

import expertbank
from expertbank.data import synthetic
from expertbank.registry.store import Registry
from expertbank.settings import Policy


def text(version="champion"):
    """The report without its pictures' bytes, and how many pictures it has."""
    return re.subn(
        r"data:image/png;base64,[^\"]+",
        "",
        Path(expertbank.report(version)).read_text(encoding="utf-8"),
    )


def test_a_report_is_one_file_with_every_part(cli, home, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    assert cli("report").out.strip() == "expertbank-reports/expertbank-version-2.html"
    assert not opened
    assert cli("report", 1, "--browser").code == 0
    assert opened == [Path("expertbank-reports/expertbank-version-1.html").resolve().as_uri()]

    page, pictures = text()
    assert pictures == 6  # Growth, confusion, continua, calibration, the noise region and its map
    assert not re.search(r'<script|<link|(src|href)="[^"]', page)
    registry = Registry()
    for task, version in (("first", 1), ("second", 2)):
        assert f"{registry.metrics(registry.get(version))[f'test_accuracy/{task}']:.1%}" in page
        assert registry.get().digests[task] in page
    assert "Passed." in page and "Small classes" in page
    assert "No domain has several tasks" in text(1)[0]


def test_a_refusal_is_explained_and_names_no_file_or_patient(home, tasks, tiny):
    source = shuffled(tasks["third"], Path("source"))
    files = sorted(file.relative_to(source) for file in source.rglob("*.png"))
    shutil.copy(source / files[0], source / "JaneRoe.png")
    labels = [f"<i>{file.parent}" for file in files]
    table = pd.DataFrame({"path": [*files, "JaneRoe.png"], "label": [*labels, labels[0]]})
    table.assign(patient=[f"MRN{row}" for row in table.index]).to_csv(
        source / "labels.csv", index=False
    )
    outcome = expertbank.learn(source, "piles", settings=tiny)
    page, _ = text(outcome.version)
    assert "Refused." in page and "it was not learned" in page
    assert "&lt;i&gt;pile-0" in page
    assert not re.search(r"<i>|JaneRoe|MRN|\.png", page)


def test_moves_and_video_keep_what_still_holds(home, tasks, tiny):
    waiting = expertbank.learn(
        tasks["third"], "third", settings=tiny, policy=Policy(manual_approval=True)
    )
    videos = synthetic.write_videos(Path("videos"), ("stripes", "dots", "clouds"), 2)
    expertbank.adaptify(tasks["first"], "first", videos=videos)
    expertbank.promote(waiting.version)
    registry = Registry()
    for version in expertbank.history():
        registry.client.update_model_version(registry.name, str(version.number), "Reviewed")
    expertbank.retire("second")
    page, _ = text()
    assert "promote version 3" in page
    assert "The task “third”" in page and f"in version {waiting.version}." in page
    assert "“first” on video" in page and "labels along a test video" in page
    assert "checks" not in page.partition("The task")[0]
    assert "shaded region" not in page, "Those plots were of other experts."
    assert "Waiting for approval." in text(waiting.version)[0]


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
