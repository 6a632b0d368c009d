"""Domains, batches and replacements, through the commands and the real registry."""

import shutil
import time
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from PIL import Image, ImageOps
from tasks import renamed

import expertbank
from expertbank.data.sources.choices import Choices
from expertbank.errors import DataError
from expertbank.registry.store import Registry
from expertbank.settings import Policy


def other_kind(folder, images=40, seed=9, **names):
    """Dark, grey textures, which are nothing like the usual ones."""
    for file in renamed(folder, images, seed, **names).rglob("*.png"):
        ImageOps.autocontrast(Image.open(file).convert("L")).point(
            lambda v: v**3 // 255**2 // 2
        ).save(file)
    return folder


def test_another_kind_of_image_starts_a_domain_and_changes_no_answer(home, cli, tasks, tiny):
    before = expertbank.predict(tasks["new"])
    source = other_kind(Path("dark"), checks="dots", stripes="DOTTED", clouds="Spokes")
    result = cli("learn", source, "--task", "dark", "--domain", "dark", "--settings", tiny)
    assert result.code == 0 and "dark is in the domain dark" in result.out
    assert cli("status", "--json").json["domains"] == {
        "first": "textures",
        "second": "textures",
        "dark": "dark",
    }
    assert expertbank.predict(tasks["new"]) == before

    unseen = other_kind(Path("unseen"), 10, seed=3, checks="dots", stripes="DOTTED")
    given, score = cli("predict", unseen, "--json").lines, expertbank.evaluate(unseen)
    assert {line["domain"] for line in given} == {"dark"} and list(score.of().by_task) == ["dark"]
    right = [line["nearest"] == Path(line["path"]).parent.name for line in given]
    assert score.of().accuracy == pytest.approx(sum(right) / len(right))
    assert {
        line["domain"] for line in cli("predict", unseen, "--domain", "textures", "--json").lines
    } == {"textures"}
    assert cli("predict", unseen, "--domain", "light").code == 2

    served = mlflow.pyfunc.load_model(Registry().get().source)
    request = pd.DataFrame({"image": [Path(given[0]["path"]).read_bytes()]})
    assert [served.predict(request, p).domain[0] for p in ({}, {"domain": "textures"})] == [
        "dark",
        "textures",
    ]

    expertbank.retire("dark")
    assert expertbank.predict(tasks["new"]) == before


def test_other_data_under_a_used_name_is_added_or_replaces_but_never_in_silence(home, cli, tiny):
    batch, options = renamed(Path("batch"), checks="checks", spokes="spokes"), ("--settings", tiny)
    refused = cli("learn", batch, "--task", "second", *options)
    assert refused.code == 2 and "new task name" in refused.err and "--replace" in refused.err
    assert len(expertbank.history()) == 2

    added = cli("learn", batch, "--task", "more", *options, "--json").json
    assert (added["verdict"], added["domains"]["more"]) == ("passed", "textures")
    assert {"estimated_loss/second", "estimated_accuracy/second"} <= added["metrics"].keys()
    expertbank.rollback()
    replaced = cli("learn", batch, "--task", "second", "--replace", *options)
    assert replaced.code == 0 and "from its 136 images" in replaced.out


def test_a_promotion_does_not_discard_what_took_its_name_meanwhile(home, cli, tasks, tiny):
    options = {"domain": "textures", "settings": tiny}
    expertbank.learn(tasks["third"], "third", policy=Policy(manual_approval=True), **options)
    other = renamed(Path("other"), mesh="mesh", rings="rings")
    expertbank.learn(other, "third", policy=Policy(manual_approval=False), **options)
    result = cli("promote", 3)
    assert result.code == 3 and "would be lost" in result.err


def test_one_new_class_is_learned_with_a_warning_and_retiring_it_is_exact(home, cli, tasks, tiny):
    before = expertbank.predict(tasks["new"], continuum=True)
    source = renamed(Path("one"), 60, rings="rings")
    options = ("--domain", "textures", "--recipe", "finetune", "--settings", tiny)
    result = cli("learn", source, "--task", "one", *options)
    assert result.code == 0 and "and not the finding" in result.out and "Points lost" in result.out
    given = expertbank.predict(renamed(Path("unseen"), 20, seed=3, rings="rings"))
    assert sum(each.label == "rings" for each in given) >= 14
    expertbank.retire("one")
    assert expertbank.predict(tasks["new"], continuum=True) == before


def land(folder):
    time.sleep(0.02)
    (folder / "_SUCCESS").write_text(str(time.time()))


def test_a_landed_folder_makes_its_choices_and_replaces_only_what_it_still_holds(tiny):
    def look():
        land(folder)
        (record,) = expertbank.watch("landing", once=True, settings=tiny)
        return record

    folder = renamed(Path("landing/t"), 30, stripes="stripes", clouds="clouds", dots="dots")
    (folder / "task.yaml").write_text("domain: textures\nclasses: [stripes, clouds]\n")
    assert look().state == "learned"
    status = expertbank.status()
    assert (status.domains, status.classes) == ({"t": "textures"}, {"t": ["clouds", "stripes"]})
    (folder / "clouds/synthetic-0000.png").unlink()
    assert look().version == 2

    shutil.rmtree(folder)
    renamed(folder, 30, seed=4, stripes="stripes", clouds="clouds")
    refused = look()
    assert refused.state == "refused" and "replace: true" in refused.reasons[0]
    (folder / "task.yaml").write_text("replace: yes")
    assert (look().version, expertbank.status().domains) == (3, {"t": "textures"})


@pytest.mark.parametrize(
    ("text", "fault"),
    [("domian: x", "unknown key 'domian'"), ("domain: a/b", "domain name"), ("classes: a, b", "square brackets"), ("[", "not valid YAML")],
)  # fmt: skip
def test_a_wrong_task_file_is_a_fault_of_the_data(text, fault):
    Path("task.yaml").write_text(text)
    with pytest.raises(DataError, match=fault):
        Choices.within(Path(), confined=True)
