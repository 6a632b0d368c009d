import csv
import io
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from expertbank.data.layouts import tables
from expertbank.data.layouts.listing import Account, Interval
from expertbank.errors import DataError
from expertbank.spelling import tidy

CLEAN = "path,label,patient,start_s,end_s\nscans/a.png,NA,007,0,1.5\nscans/b.png,Ödem,7,1.5,3\n"
EXPECTED = [
    ("scans/a.png", "NA", "007", Interval(0, 1.5, True), ""),
    ("scans/b.png", "Ödem", "7", Interval(1.5, 3, True), ""),
]
FORMS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case and spaces": CLEAN.replace(
        "path,label,patient,start_s", " Path ,LABEL,Patient ID,Start S"
    ),
    "other names": CLEAN.replace("path,label,patient", "filename,diagnosis,patient_id"),
    "a title": "Study 4; labels, final\n\n" + CLEAN,
    "a title of two lines in one cell": '"Study 4\nfinal",,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "extra columns": "".join(f"x,{line},\n" for line in CLEAN.splitlines()),
    "a column with another name for path": CLEAN.replace("\n", ",image\n"),
    "backslashes": CLEAN.replace("scans/", ".\\scans\\"),
    "padded cells": CLEAN.replace(",", " , "),
    "decomposed letters": CLEAN.replace("Ö", "O\u0308"),
    "two tables joined": CLEAN.replace("1.5\n", "1.5\n" + CLEAN.splitlines(True)[0]),
}


def read(text, encoding="utf-8", **columns):
    Path("labels.csv").write_bytes(text.encode(encoding))
    return list(tables.read(Path("labels.csv"), columns, Account()))


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_form_reads_as_the_clean_table(text):
    assert [
        (n.removeprefix("./"), e.label, e.patient, e.interval, e.fault) for n, e in read(text)
    ] == EXPECTED


def test_rows_are_numbered_as_a_spreadsheet_numbers_them():
    assert [entry.row for _, entry in read("Title\npath,label\na,x\n\nb,y\n")] == [3, 5]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_says_how_to_save_it(encoding):
    with pytest.raises(DataError, match=r"not UTF-8.*CSV UTF-8"):
        read(CLEAN, encoding)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "columns: none"), ("a.png,CNV\n", "columns: 'a.png', 'CNV'"), ("path,label,Label\n", "'label' and 'Label'"),
     ("file,class,diagnosis\n", "'class' and 'diagnosis'")],
)  # fmt: skip
def test_an_ambiguous_header_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("row", "fault"),
    [("a,x,tarin,,", "split 'tarin'"), ("a,x,,1.000,2000", "frame '1.000'"), ("a,x,,-1,2", "frame '-1'"),
     ("a,x,,5,2", "ends before it starts"), ("a,x,y,,,3", "more cells"), ('a,"x\nb,y', "closing quote")],
)  # fmt: skip
def test_a_doubtful_row_is_a_fault_and_not_a_guess(row, fault):
    ((_, entry),) = read(f"path,label,split,first_frame,last_frame\n{row}\n")
    assert fault in entry.fault


@pytest.mark.parametrize("rest", ["b.png,y,\nc.png,z,\n", "b.png,y\n", 'b,y,"\nc,z,\n'])
def test_a_stray_quote_in_an_ignored_column_swallows_no_rows_unseen(rest):
    assert "closing quote" in read(f'path,label,notes\na.png,x,"see above\n{rest}')[0][1].fault


@pytest.mark.parametrize("columns", ["start_frame,end_frame", "first_frame,end_frame", "start_s"])
def test_half_known_interval_columns_are_not_ignored(columns):
    with pytest.raises(DataError, match=r"last_frame|end_s"):
        read(f"path,label,{columns}\n")


TEXT = (
    st.text(st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"]), min_size=1)
    .map(tidy)
    .filter(lambda text: text and "|" not in text)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.tuples(TEXT, TEXT), max_size=6),
    order=st.permutations(["path", "label", "patient", "notes"]),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_any_text_comes_back_unchanged(rows, order, delimiter, quoting, encoding):
    text = io.StringIO()
    writer = csv.DictWriter(text, order, delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows({"path": "a.png", "label": a, "patient": b, "notes": ',;"\n'} for a, b in rows)
    assert [(e.label, e.patient, e.fault) for _, e in read(text.getvalue(), encoding)] == [
        (*row, "") for row in rows
    ]


PUBLISHED = {
    "ham10000": ("lesion_id,image_id,dx,dx_type,age,dataset\nH1,I1,nv,histo,80,vidir", ("I1", "nv", "", "H1", "")),
    "isic 2019": ("image,MEL,NV,UNK\nI1,0.0,1.0e+00,0", ("I1", "NV", "", "", "")),
    "isic 2020": ("image_name,patient_id,diagnosis,target\nI1,P1,nevus,0", ("I1", "nevus", "P1", "", "")),
    "aptos": ("id_code,diagnosis\n000c1,2", ("000c1", "2", "", "", "")),
    "nih": ("Image Index,Finding Labels,Follow-up #,Patient ID\na.png,No Finding,0,1", ("a.png", "No Finding", "1", "", "")),
    "roboflow": ("filename, cat, dog\na.jpg, 0, 1", ("a.jpg", "dog", "", "", "")),
    "label studio": ("annotation_id,annotator,choice,id,image\n1,1,CNV,7,/data/a.png", ("/data/a.png", "CNV", "", "", "")),
    "subject and set": ("file,class,Subject ID,set\na,x,S1,Test Set", ("a", "x", "S1", "", "test")),
    "splits under any name": ("file,class,usage\na,x,dev\nb,x,Training", ("a", "x", "", "", "val")),
    "splits with longer names": ("file,class,Usage\na,x,PublicTest\nb,x,Training", ("a", "x", "", "", "test")),
    "an empty column hides no other": ("file,class,patient,subject\na,x,,S1", ("a", "x", "S1", "", "")),
    "a flag": ("name,label,is_valid\na,x,True", ("a", "x", "", "", "val")),
    "a status is no split, nor a study arm a case": ("path,label,status,group\na,x,valid,control", ("a", "x", "", "", "")),
}  # fmt: skip


@pytest.mark.parametrize(("text", "expected"), PUBLISHED.values(), ids=PUBLISHED)
def test_published_tables(text, expected):
    name, first = read(text)[0]
    assert (name, first.label, first.patient, first.case, first.split, first.fault) == (
        *expected,
        "",
    )


def test_the_user_names_the_columns_or_says_that_there_is_none():
    text = "Bild;Befund;Fall Nr.;set;label;m;f\na.png;CNV;17;A;x;0;1\n"
    with pytest.raises(DataError, match=r"'Bild', 'Befund'.*--columns path=NAME") as refusal:
        read(text)
    assert "Bild" not in refusal.value.anonymous
    ((name, entry),) = read(text, path="bild", label="Befund", patient="Fall Nr.", split="")
    assert (name, entry.label, entry.patient, entry.fault) == ("a.png", "CNV", "17", "")
    assert "--columns split=" in read(text, path="Bild")[0][1].fault
    assert read(text, path="Bild", label="m+f", split=None)[0][1].label == "f"
    with pytest.raises(DataError, match="no column 'Diagnose'"):
        read(text, path="Bild", label="Diagnose")


@pytest.mark.parametrize(
    ("header", "odd", "usual"),
    [("label", "Mass|Edema", ["Mass"]), ("Finding Labels", "Mass|Edema", ["Hernia"]), ("label", "a;b", ["a", "b", "a, atypical"]),
     *(("x,y,z", odd, ["0,1,0", "1,0,0"]) for odd in ("1,1,0", "0,0,0", "1,0,-1.0"))],
)  # fmt: skip
def test_a_row_needs_exactly_one_label(header, odd, usual):
    cells = [f'"{each}"' if "," not in header else each for each in [odd, *usual * 20]]
    first, *rest = (
        e.fault for _, e in read(f"path,{header}\n" + "".join(f"a,{c}\n" for c in cells))
    )
    assert "exactly one label" in first and not any(rest)


def test_a_workbook_with_a_title_numbers_merged_cells_and_a_sheet_of_notes():
    book = openpyxl.Workbook()
    book.active.append(["Exported on Monday"])
    sheet = book.create_sheet("Cases")
    for row in (["Study 4"], [], ["image", "label", "patient"], [7, 1.0, "P1"], ["b", 2, None]):
        sheet.append(row)
    sheet.merge_cells("C4:C5")
    book.save("labels.xlsx")
    found = tables.read(Path("labels.xlsx"), {}, Account())
    assert [(n, e.row, e.label, e.patient) for n, e in found] == [
        ("7", 4, "1", "P1"),
        ("b", 5, "2", "P1"),
    ]
    book.copy_worksheet(sheet)
    book.save("labels.xlsx")
    with pytest.raises(DataError, match="2 sheets of labels"):
        list(tables.read(Path("labels.xlsx"), {}, Account()))
