"""Nothing is lost or misleading: saved marks, keys, drafts, copied answers, and what sheets show."""

import csv
import io
import itertools
import json
import math
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autograd_lite as al
from autograd_lite.cli import main
from autograd_lite.tutor.worksheets import grade_class, make_class
from autograd_lite.views.pdf import fonts
from tests.test_files import limit_file_size

DATA = Path(__file__).with_name("classroom_data")
KEY, ANSWERS = DATA / "key", DATA / "answers" / "q_numbers.csv"
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="apt install poppler-utils")


def compute_product(x, y, z):
    q = x + y
    return q * z


def compute_loss(w, x, b, y=1):
    z = (w * x).named("p") + b
    a = al.sigmoid(z)
    return ((a - y).named("e") ** 2).named("L")


def solve_loss(sheet, error_label=None, error_factor=1):
    """Return answers to `compute_loss` at four digits, with the one at `error_label` multiplied by `error_factor`."""
    (w, x, b, y), answers = sheet.given.values(), {}

    def record(label, value):
        value *= error_factor if label == error_label else 1
        answers[label] = f"{value:#.4g}"
        return value

    a = record("a", 1 / (1 + math.exp(-record("z", record("p", w * x) + b))))
    e = record("e", a - y)
    record("L", e**2)
    dz = record("dL/dz", record("dL/da", record("dL/de", 2 * e)) * a * (1 - a))
    dp = record("dL/dp", dz)
    for label, value in ("dL/dw", dp * x), ("dL/dx", dp * w), ("dL/db", dz):
        record(label, value)
    return answers


def grade_answers(directory, answers_by_student):
    (directory / "inbox.json").write_text(json.dumps(answers_by_student))
    return grade_class(directory, directory / "inbox.json")


def run_grade(key, answers, *output_paths):
    return main(["grade", str(key), str(answers), *(f"--output={path}" for path in output_paths)])


def extract_pdf_text(path):
    result = subprocess.run(["pdftotext", "-enc", "UTF-8", path, "-"], capture_output=True, check=True)
    assert result.stderr == b""
    return result.stdout.decode()


@pytest.mark.parametrize("content", ["name,out_of\nAna,6\n", "student,status,score,out_of\ns001,marked,6,6\n"])
def test_marks_do_not_replace_unrelated_csv(tmp_path, content):
    (tmp_path / "marks.csv").write_text(content)
    with pytest.raises(FileExistsError, match="does not hold marks"):
        grade_class(KEY, ANSWERS).save(tmp_path / "marks.csv")
    assert (tmp_path / "marks.csv").read_text() == content


@pytest.mark.parametrize("has_checksum", [True, False])
@pytest.mark.parametrize(
    ("suffix", "old_text", "new_text"),
    [
        (".csv", '"marked",6', '"marked",5'),
        (".csv", '"marked",6,6,"","","",""', '"marked",6,6,"","","","late"'),
        (".json", '"score": 6', '"score": 0'),
        (".json", '"note": ""', '"note": "late"'),
    ],
)
def test_marks_replace_only_unedited_marks(tmp_path, has_checksum, suffix, old_text, new_text):
    results, path = grade_class(KEY, ANSWERS), tmp_path / f"marks{suffix}"
    original = (results.save(path) if has_checksum else DATA / f"marks_version_1{suffix}").read_bytes()
    edited = original.replace(old_text.encode(), new_text.encode(), 1)
    path.write_bytes(edited)
    with pytest.raises(FileExistsError, match="edited"):
        results.save(path)
    assert path.read_bytes() == edited
    path.write_bytes(original)
    assert b"checksum" in results.save(path).read_bytes()


@pytest.mark.parametrize("suffix", [".csv", ".json"])
@pytest.mark.parametrize("mistake", ["mistyped directory", "empty directory", "wrong key", "subset", "older file"])
def test_marks_are_not_replaced_by_worse_ones(tmp_path, suffix, mistake):
    path, key, inbox = tmp_path / f"marks{suffix}", KEY, tmp_path / "inbox"
    assert run_grade(KEY, ANSWERS, path) == 0
    content = path.read_bytes()
    if mistake != "mistyped directory":
        inbox.mkdir()
    if mistake == "wrong key":
        key, inbox = tmp_path / "other", ANSWERS
        make_class(compute_product, DATA / "class.csv", key, seed=9)
    elif mistake == "subset":
        shutil.copy(DATA / "answers" / "one_line.txt", inbox)
    elif mistake == "older file":
        (inbox / "old.csv").write_text(ANSWERS.read_text().replace("-10.5", ""))
    assert run_grade(key, inbox, tmp_path / "new.csv", path) == 2
    assert (path.read_bytes(), (tmp_path / "new.csv").exists()) == (content, False)


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_regrading_with_late_files_or_less_credit_replaces_marks(tmp_path, suffix):
    path, inbox = tmp_path / f"marks{suffix}", tmp_path / "inbox"
    inbox.mkdir()
    (inbox / "s001.txt").write_text("q = 10\nf = 30")
    content = grade_class(KEY, inbox).save(path).read_bytes()
    (inbox / "s002.txt").write_text("q = 5.5")
    results = grade_class(KEY, inbox, follow_through=0.5)
    assert results.rows[0].marks.score == 0.5
    assert results.save(path).read_bytes() != content


@needs_pdftotext
def test_name_and_id_appear_on_sheets_and_in_marks(tmp_path):
    formats = ["html", "txt", "json", "tex", "pdf"]
    sheets = make_class(compute_product, DATA / "class.csv", tmp_path, formats=formats)
    for suffix in formats:
        path = tmp_path / "sheets" / f"s001-{sheets[0].code}.{suffix}"
        text = extract_pdf_text(path) if suffix == "pdf" else path.read_text("utf-8")
        assert ("Ana Ruiz" in text, "s001" in text) == (True, True)
    results = grade_answers(tmp_path, {"ana@example.edu": {"q": 1}})
    json_record = json.loads(results.save(tmp_path / "marks.json").read_text("utf-8"))["students"][0]
    csv_record = next(csv.DictReader(io.StringIO(results.save(tmp_path / "marks.csv").read_text("utf-8-sig"))))
    assert [(record["student"], record["name"]) for record in (json_record, csv_record)] == [("s001", "Ana Ruiz")] * 2


def test_copied_sheet_scores_little_and_is_flagged(tmp_path):
    sheets = make_class(compute_loss, 6, tmp_path)
    assert len({round(sheet.key["z"], 6) for sheet in sheets}) == 6
    for copier, source in itertools.permutations(range(6), 2):
        row = grade_answers(tmp_path, {sheets[copier].student: solve_loss(sheets[source])}).rows[copier]
        assert (row.status, row.marks.score <= 2) == ("check", True)
        assert f"the sheet of {sheets[source].student}" in row.note


def test_copy_of_solution_with_error_flags_only_copier(tmp_path):
    source, copier = make_class(compute_loss, 2, tmp_path)
    answers = solve_loss(source, "p", 0.8)
    rows = grade_answers(tmp_path, {source.student: answers, copier.student: answers}).rows
    assert [(row.status, row.marks.score) for row in rows] == [("marked", 11), ("check", 0)]


def test_honest_error_never_loses_follow_through(tmp_path):
    sheets, rng = make_class(compute_loss, 100, tmp_path), random.Random(0)
    answers = {sheet.student: solve_loss(sheet, rng.choice(sheet.blanks), rng.choice([-1, 2, 0.5])) for sheet in sheets}
    rows = grade_answers(tmp_path, answers).rows
    assert [row.marks.score for row in rows] == [11] * 100
    assert sum(row.status == "check" for row in rows) <= 5


@pytest.mark.parametrize("directory_exists", [False, True])
@pytest.mark.parametrize("failure", ["full disk", "move"])
def test_failed_make_class_can_be_retried(tmp_path, monkeypatch, directory_exists, failure):
    directory, move = tmp_path / "class", shutil.move
    if directory_exists:
        directory.mkdir()

    def move_all_but_sheets(source, destination):
        if source.name == "sheets":
            raise OSError("the move failed")
        return move(source, destination)

    if failure == "move":
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "move", move_all_but_sheets)
            with pytest.raises(OSError, match="the move failed"):
                make_class(compute_product, 3, directory)
    else:
        with limit_file_size(8000), pytest.raises(OSError, match="too large"):  # the sheets fit, and the key does not
            make_class(compute_product, 3, directory)
    assert list(tmp_path.rglob("*")) == [directory] * directory_exists
    make_class(compute_product, 3, directory)
    assert sorted(path.name for path in directory.iterdir()) == ["answers.csv", "key.json", "sheets"]


@pytest.mark.parametrize("suffix", ["html", "pdf", "tex", "txt"])
def test_sheet_does_not_replace_solved_key(tmp_path, suffix):
    sheet = al.worksheet(compute_product)
    path = sheet.save_key(tmp_path / f"solved.{suffix}")
    content = path.read_bytes()
    with pytest.raises(FileExistsError, match="worksheet key"):
        sheet.save(path)
    assert path.read_bytes() == content


def test_worksheet_objects_print_on_cp1252_console(tmp_path, monkeypatch):
    (sheet,) = make_class(lambda θ, y: al.sigmoid(θ * y) - y, ["权重"], tmp_path)
    results = grade_answers(tmp_path, {"权重": {"f": "−7", "∂f/∂y": "？"}})
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    print(*(sheet.hint(label, level) for label in sheet.blanks for level in (1, 2, 3)))
    print(sheet, sheet.blanks, sheet.key, sheet.given, results, results.rows, results.rows[0].marks.items)
    assert b"df/dv_1" in console.buffer.getvalue()


@needs_pdftotext
def test_pdf_shows_chinese_name_or_names_font_to_install(tmp_path):
    try:
        al.worksheet(compute_product, student="权重").save_key(tmp_path / "sheet.pdf")
    except ValueError as error:
        outcome = str(error)
    else:
        outcome = extract_pdf_text(tmp_path / "sheet.pdf")
    assert "Student: 权重" in outcome
    assert "∂f/∂q" in outcome or "fonts-wqy-zenhei" in outcome


def test_missing_font_error_names_font_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_list_system_fonts", dict)
    with pytest.raises(ValueError, match=r"'样'.*WenQuanYi"):
        make_class(compute_product, ["样本"], tmp_path / "class", formats=["pdf"])
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def open_sheet(browser, tmp_path):
    """Return a function that opens a sheet in a new tab of one browser profile."""
    with browser.new_context() as context:

        def open_tab(title):
            path = al.worksheet(compute_loss, title=title, student="s001").save(tmp_path / f"{title}.html")
            page = context.new_page()
            page.goto(path.as_uri())
            return page

        yield open_tab


def download_answers(page):
    with page.expect_download() as download:
        page.click("button")
    return download.value.suggested_filename, json.loads(download.value.path().read_text("utf-8"))["answers"]


def test_drafts_merge_across_tabs_and_differ_by_title(open_sheet):
    first_tab, second_tab = open_sheet("week1"), open_sheet("week1")
    for index in range(6):
        first_tab.locator("[data-blank]").nth(index).fill(str(index))
    second_tab.locator("[data-blank]").nth(6).fill("6")
    first_tab.wait_for_function("document.querySelectorAll('[data-blank]')[6].value === '6'")
    for page in first_tab, second_tab, open_sheet("week1"):
        assert "".join(download_answers(page)[1].values()) == "0123456"
    assert not any(download_answers(open_sheet("week2"))[1].values())


def test_second_save_names_new_file_and_warns_of_empty_blanks(open_sheet):
    page = open_sheet("week1")
    first_name, _ = download_answers(page)
    for index in range(10):
        page.locator("[data-blank]").nth(index).fill("1")
    assert first_name not in page.inner_text("[role=status]")
    second_name, _ = download_answers(page)
    assert second_name != first_name
    assert page.inner_text("[role=status]") == f"Hand in {second_name}. Blanks still empty: number 11, 12."
