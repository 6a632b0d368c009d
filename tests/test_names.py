"""Names in any script and spelling, in the bank, the registry and the plots."""

import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tasks import renamed

import expertbank
from expertbank import spelling
from expertbank.errors import SettingError
from expertbank.reports import lettering, timelines
from expertbank.settings import require_name

GRADES = [f"invasive ductal carcinoma of the breast, grade {n}, without metastasis" for n in (2, 3)]


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [("No Finding", "no\u00a0 finding", True), ("Ödem", "O\u0308DEM", True), ("1", "1.0", True), ("１", "1", True),
     ("1", "10", False), ("1", "1.5", False), ("01", "1", False), ("a b", "ab", False)],
)  # fmt: skip
def test_which_spellings_are_one(first, second, are_one):
    assert (spelling.key(first) == spelling.key(second)) == are_one


@pytest.mark.parametrize("name", ["फेफड़े", "ปอดอักเสบ", "re\u0301tine", "肺炎 2"])
def test_a_name_may_have_letters_of_any_script(name):
    assert require_name("task", name) == unicodedata.normalize("NFC", name)


@pytest.mark.parametrize("name", ["\u0301a", "a/b", "a:b", "a\u202eb", "𠀀" * 64])
def test_other_names_are_refused(name):
    with pytest.raises(SettingError):
        require_name("task", name)


@pytest.mark.slow
def test_a_task_keeps_its_name_and_takes_the_spelling_of_the_domain_that_it_joins(home, tiny, cli):
    source, name = renamed(Path("more"), stripes="STRIPES", dots="dots", clouds="Clouds"), "फेफड़े é"
    outcome = expertbank.learn(
        source, unicodedata.normalize("NFD", name), domain="textures", settings=tiny
    )
    assert outcome.verdict == "passed" and f"val_accuracy/{name}" in outcome.metrics
    assert sorted(expertbank.status().classes[name]) == ["clouds", "dots", "stripes"]
    scored = expertbank.evaluate(source)
    assert (scored.images, scored.unlearned_classes) == (36, [])
    assert name in Path(expertbank.report(browser=False)).read_text()
    assert cli("predict", source, "--task", unicodedata.normalize("NFD", name)).code == 0
    assert cli("retire", unicodedata.normalize("NFD", name)).code == 0


def test_long_labels_keep_the_part_in_which_they_differ():
    assert ["grade 2" in each for each in lettering.labels(GRADES)] == [True, False]


@given(st.sets(st.text(st.sampled_from("ab \x01肺炎"), max_size=40), max_size=6))
def test_different_names_get_different_labels(names):
    assert len(set(lettering.labels(names))) == len(names)


@pytest.mark.filterwarnings("error:Glyph")
def test_any_label_gives_valid_svg_with_its_own_entry_in_the_legend():
    names = [*GRADES, "肺炎", "正常", "bell\x07 <b> -- &", "_x", "unlabelled"]
    timelines.draw({"a\x00.mp4": [*names, None]}, names, "\x1b title", Path("a.svg"))
    (legend,) = ElementTree.parse("a.svg").iterfind(".//*[@id='legend_1']")
    assert sum(each.get("id").startswith("text") for each in legend) == len(names) + 1
