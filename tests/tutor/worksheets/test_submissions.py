"""Reading what students hand in: layouts, owners, limits, and text that is not understood."""

import io
import json
import os
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

import autograd_lite as al
from autograd_lite.cli import main
from autograd_lite.tutor.worksheets import grade_class, inputs, load_key, make_class
from autograd_lite.tutor.worksheets.inputs import parse_workbook

DATA = Path(__file__).with_name("classroom_data")
HEADINGS = "q,f,df/dq,df/dx,df/dy,df/dz"
ANA_CELLS, BEN_CELLS = "-3.5,-10.5,3,3,3,-3.5", "5.5,-49.5,-9,-9,-9,5.5"
ANA_TEXT = "q = -3.5\nf = -10.5\ndf/dq = 3\ndf/dx = 3\ndf/dy = 3\ndf/dz = -3.5\n"
FULL, MISSING = ("marked", 6), ("missing", None)


@pytest.fixture(scope="module")
def class_directory(tmp_path_factory):
    """The sample class with a key of the current version, which has the ids, names and email addresses."""
    directory = tmp_path_factory.mktemp("class")
    arguments = ["q = x + y; f = q * z", "x=1.5,2.5,3.5", "--roster", str(DATA / "class.csv"), "-o", str(directory)]
    assert main(["worksheet", *arguments]) == 0
    return directory


@pytest.fixture
def grade_files(class_directory, tmp_path):
    """Return a function that grades a directory of {relative path: content}."""

    def grade(files, key=class_directory, **options):
        for name, content in files.items():
            path = tmp_path / "inbox" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return grade_class(key, tmp_path / "inbox", **options)

    return grade


def summarize_rows(results):
    return [(row.status, row.marks and row.marks.score) for row in results.rows]


def make_archive(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_workbook(**worksheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in worksheets.items():
        worksheet = workbook.create_sheet(title)
        for row in rows:
            worksheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


SAMPLE_STUDENT_COUNTS = {
    **dict.fromkeys(["sheet_answer_on_next_line.txt", "two_per_line.txt", "one_line.txt", "chained.txt"], 1),
    **dict.fromkeys(["some_lines_unlabelled.txt", "numbered_list.txt", "submissions.zip", "blackboard_download"], 1),
    **dict.fromkeys(["answers.xlsx", "canvas_quiz.csv", "moodle_quiz.csv", "blackboard_test_wide.csv"], 3),
    **dict.fromkeys(["google_forms_comment.csv", "google_forms_what_is.csv", "q_numbers.csv"], 3),
    **dict.fromkeys(["google_forms_question_wording.csv", "excel_cp1252.csv"], 3),
    "canvas_download": 2,
}


@pytest.mark.parametrize("key_version", [1, 2])
@pytest.mark.parametrize(("file_name", "student_count"), SAMPLE_STUDENT_COUNTS.items())
def test_sample_answers_get_full_marks(class_directory, key_version, file_name, student_count):
    results = grade_class(DATA / "key" if key_version == 1 else class_directory, DATA / "answers" / file_name)
    assert summarize_rows(results) == [FULL] * student_count + [MISSING] * (3 - student_count)
    assert results.problems == []


@pytest.mark.parametrize(
    ("key_name", "file_name", "expected"),
    [
        (None, "google_forms_email_only.csv", [FULL] * 3),
        (None, "moodle_download", [FULL, MISSING, MISSING]),
        ("key_names", "moodle_download", [FULL, MISSING, MISSING]),
        ("key_names", "moodle_quiz.csv", [FULL] * 3),
        ("key_numbered", "msforms_numbered.csv", [FULL] * 3),
        ("key", "comma_decimal_short.csv", [("check", 2), MISSING, MISSING]),
    ],
)
def test_sample_answers_match_on_any_identifier(class_directory, key_name, file_name, expected):
    results = grade_class(DATA / key_name if key_name else class_directory, DATA / "answers" / file_name)
    assert (summarize_rows(results), results.problems) == (expected, [])


@pytest.mark.parametrize(
    ("file_name", "expected_text"),
    [
        ("moodle_quiz.csv", "students from 'ID number'; answers from 'Response 1' as q, 'Response 2' as f"),
        ("blackboard_test_wide.csv", "'Answer 1' as the blank in 'Question 1'"),
        ("google_forms_what_is.csv", "'What is df/dx?' as df/dx"),
        ("google_forms_question_wording.csv", "students from 'What is your student ID?'"),
        ("q_numbers.csv", "'Q6' as df/dz"),
        ("blackboard_download", "a receipt"),
    ],
)
def test_grade_prints_column_mapping_and_skipped_files(capsys, file_name, expected_text):
    assert main(["grade", str(DATA / "key"), str(DATA / "answers" / file_name)]) == 0
    assert expected_text in capsys.readouterr().out


def test_template_rows_without_answers_are_reported(class_directory, grade_files):
    template = (class_directory / "answers.csv").read_text("utf-8")
    results = grade_files({"answers.csv": template.replace(',""' * 6, f",{ANA_CELLS}", 1)})
    assert summarize_rows(results) == [FULL, MISSING, MISSING]
    assert "skipped lines 3-4, with no answers" in results.report[-1]


def test_blank_without_column_is_reported(grade_files):
    results = grade_files({"a.csv": "student,q,f,df/dq,df/dx\ns001,-3.5,-10.5,3,3"})
    assert results.report[-1].endswith("no column answers df/dy, df/dz.")


def test_shuffled_questions_are_matched_by_their_text(grade_files):
    table = "Username,Question 1,Answer 1,Question 2,Answer 2\ns001,What is f?,-10.5,What is q?,-3.5\n"
    items = grade_files({"test.csv": table}).rows[0].marks.items
    assert [item.result for item in items[:2]] == ["correct", "correct"]


@pytest.mark.parametrize("name", ["id", "date", "name", "student", "sheet", "score"])
@pytest.mark.parametrize("layout", ["lines", "sheet", "json", "flat json", "template"])
def test_step_may_have_name_of_identity_field(tmp_path, grade_files, name, layout):
    (sheet, _) = make_class(lambda x, y, z: (x + y).named(name) * z, ["101", "102"], tmp_path / "class")
    x, y, z = sheet.given.values()
    answers = {name: x + y, "f": (x + y) * z, f"df/d{name}": z, "df/dx": z, "df/dy": z, "df/dz": x + y}
    template = (tmp_path / "class" / "answers.csv").read_text("utf-8")
    files = {
        "lines": {"a.txt": "student: 101\n" + "\n".join(f"{label} = {value}" for label, value in answers.items())},
        "sheet": {"a.txt": sheet.save_key(tmp_path / "solved.txt").read_bytes()},
        "json": {"a.json": json.dumps({"student": "101", "sheet": sheet.code, "answers": answers})},
        "flat json": {"101.json": json.dumps(answers)},
        "template": {"a.csv": template.replace(',""' * 6, "".join(f",{value}" for value in answers.values()), 1)},
    }
    assert summarize_rows(grade_files(files[layout], key=tmp_path / "class")) == [FULL, MISSING]


def test_conflicting_columns_error_names_both_and_id_column_resolves_it(grade_files, class_directory, tmp_path, capsys):
    results = grade_files({"form.csv": f"Student ID,Email,{HEADINGS}\ns001,ben@example.edu,{ANA_CELLS}\n"})
    assert summarize_rows(results) == [("check", None), ("check", None), MISSING]
    assert all(text in results.problems[0] for text in ("'Student ID' is 's001'", "'Email' is 'ben@", "--id-column"))
    assert main(["grade", str(class_directory), str(tmp_path / "inbox"), "--id-column", "student id"]) == 0
    assert "Ana Ruiz (s001)  6/6" in capsys.readouterr().out
    assert "no column 'Seat'" in grade_files({}, id_column="Seat").problems[0]


def test_response_counter_never_identifies_students(grade_files):
    table = f"ID,Start time,{HEADINGS}\n1,1/5/27 9:00,{BEN_CELLS}\n2,1/5/27 9:05,{ANA_CELLS}\n"
    results = grade_files({"form.csv": table}, key=DATA / "key_numbered")
    assert summarize_rows(results) == [MISSING] * 3
    assert "'ID' counts the responses" in results.problems[0]


def test_unrecognized_heading_identifies_students_by_its_cells(grade_files):
    table = f'Wer bist du?,{HEADINGS}\n"Ruiz, Ana",{ANA_CELLS}\nBEN OKORO,{BEN_CELLS}\n'
    assert summarize_rows(grade_files({"form.csv": table})) == [FULL, FULL, MISSING]


def test_shared_name_matches_only_with_unique_identifier(grade_files, tmp_path):
    make_class(lambda x, y: x * y, DATA / "rosters" / "canvas_same_name.csv", tmp_path / "class")
    results = grade_files({"Wei Tan.txt": "f = 1", "tanwei_40118_77_a.txt": "f = 1"}, key=tmp_path / "class")
    assert summarize_rows(results) == [("check", None), ("marked", 0)]
    assert "fits student 40117 and student 40118" in results.problems[0]


def test_file_in_another_students_directory_is_not_marked(grade_files):
    results = grade_files({"Ben Okoro_772_assignsubmission_file/a.txt": f"student: s001\n{ANA_TEXT}"})
    assert summarize_rows(results) == [("check", None), ("check", None), MISSING]
    assert "the path has 'ben okoro'" in results.problems[0]


def test_short_numbers_in_path_do_not_identify_students(grade_files):
    results = grade_files({"Week 3 (2).txt": f"student: 1\n{ANA_TEXT}", "2.txt": "q = 5.5"}, key=DATA / "key_numbered")
    assert summarize_rows(results) == [FULL, ("marked", 1), MISSING]


@pytest.mark.parametrize(
    ("files", "expected_note"),
    [
        ({"s001.txt": ANA_TEXT + "actually the last one is 4"}, "'actually the last one is 4' was not understood"),
        ({"s001.txt": ANA_TEXT + "df/dw = 4"}, "no blank is called 'df/dw'"),
        ({"s001.txt": ANA_TEXT + "17"}, "'17' was not understood"),
        ({"s001.txt": ANA_TEXT + "q = 9"}, "could not read q"),
        ({"s001.txt": "df/dq = 3\nq = -3.5 f = -10.5"}, "'q = -3.5 f = -10.5' was not understood"),
        ({"s001.txt": "f = -10.5\n# q = -3.5"}, "'# q = -3.5' was not understood"),
        ({"s001.txt": "f = -10.5\nq =\nminus three and a half"}, "minus three and a half"),
        ({"s001.txt": "f = -10.5\nComment: q was -3.5"}, "q was -3.5"),
        ({"s001.txt": "f = -10.5\nscore of q: -3.5"}, "score of q"),
        ({"s001.txt": "f = -10.5\nfirst number = -3.5"}, "first number: -3.5"),
        ({"s001.txt": "f = -10.5\nq = -3.5 = ?"}, "'q' ends without a result"),
        ({"s001.json": '{"f": "-10.5", "x": "3"}'}, "'x' is a given number"),
        ({"s001.json": '{"q": "-3.5", "oops": "7"}'}, "no blank is called 'oops'"),
        ({"a.csv": f"student,{HEADINGS},Anything else?\ns001,{ANA_CELLS},f is 2"}, "'f is 2' was not marked"),
        ({"a.csv": f"student,{HEADINGS},\ns001,{ANA_CELLS},5"}, "'5' was not marked"),
        ({"a.csv": f"student,{HEADINGS}\ns001,-3,5,-10.5,3,3,3,-3.5"}, "more cells than there are headings"),
        ({"a.csv": "student,q,f,Working\ns001,-3.5,,f came to -10.5"}, "f came to -10.5"),
        ({"a.csv": "student,blank,answer\ns001,q,-3.5\ns001,r,4"}, "no blank is called 'r'"),
        ({"a.xlsx": make_workbook(A=[["student", "q", "f"], ["s001", -3.5, datetime(2027, 3, 4)]])}, "2027-03-04"),
    ],
)
def test_text_that_is_not_understood_makes_row_check(grade_files, files, expected_note):
    row = grade_files(files).rows[0]
    assert row.status == "check"
    assert expected_note in row.note


def test_comment_is_kept_in_note():
    row = grade_class(DATA / "key", DATA / "answers" / "google_forms_comment.csv").rows[0]
    assert row.note.startswith("Working: x, y, z given")


@pytest.mark.parametrize(
    "text",
    [
        "q = x + y\n= 2.5 - 6\n= -3.5\nf\n-10.5",
        "- q: −3,5; f: −10,5",
        "1) -3.5\n2) -3.5 * 3 = -10.5",
        "Name: Ana Ruiz\nDate: 5 January\n-----\nq = -3.5 and f = q * z = -10.5",
        "q\t-3.5\nf -> -10.5",
        "x = 2.5, y = -6, q = -3.5, f = -10.5",
    ],
)
def test_typed_layouts_are_understood(grade_files, text):
    assert summarize_rows(grade_files({"s001.txt": text}))[0] == ("marked", 2)


def test_worksheet_grade_reports_unparsed_lines():
    sheet = al.worksheet(lambda x, y: x * y, values={"x": 2, "y": 5})
    marks = sheet.grade("f = 10, df/dx = 5\nthe other is two")
    assert (marks.score, marks.ignored) == (2, ["the other is two"])


@pytest.mark.parametrize(
    ("file_name", "content", "expected_reason"),
    [
        ("s001.png", b"\x89PNG", "a .png file is not read"),
        ("s001.json", b'{"q": ', "not valid JSON"),
        ("s001.txt", b"{\\rtf1 q = 3}", "RTF"),
        ("s001.txt", b"", "none of the blanks"),
        ("s001.txt", b"see my email", "see my email"),
        ("s001.xlsx", b"q = 3", "not a valid xlsx"),
        ("s001.zip", b"q = 3", "damaged"),
        ("s001.zip", make_archive({"a.txt": "q = 3"}, zipfile.ZIP_BZIP2), "compression method"),
        ("s001.zip", make_archive({"a.txt": " " * 5_000_001}), "larger than 5 MB"),
        ("s001.zip", make_archive({"b.zip": make_archive({"c.zip": make_archive({})})}), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_makes_row_check(grade_files, file_name, content, expected_reason):
    results = grade_files({file_name: content})
    assert summarize_rows(results) == [("check", None), MISSING, MISSING]
    assert file_name in results.rows[0].note
    assert expected_reason in results.rows[0].note


def test_archive_is_read_in_memory_without_hidden_members(grade_files, tmp_path):
    members = {
        "__MACOSX/._s001.txt": b"\0",
        "../../s002/a.txt": "q = 5.5",
        "s001.zip": make_archive({"a.txt": ANA_TEXT}),
    }
    results = grade_files({"download.zip": make_archive(members)})
    assert (summarize_rows(results), results.problems) == ([FULL, ("marked", 1), MISSING], [])
    assert [path.name for path in tmp_path.rglob("*")] == ["inbox", "download.zip"]


@pytest.mark.parametrize("is_archive", [False, True])
@pytest.mark.parametrize(("limit_name", "message"), [("MAX_MEMBER_COUNT", "members"), ("MAX_TOTAL_SIZE", "MB")])
def test_input_beyond_limit_is_rejected(grade_files, monkeypatch, is_archive, limit_name, message):
    monkeypatch.setattr(inputs, limit_name, 10)
    files = {f"{number}.txt": "q = 1" for number in range(11)}
    with pytest.raises(ValueError, match=f"more than .* {message}"):
        grade_files({"a.zip": make_archive(files)} if is_archive else files)


def test_table_with_too_many_cells_is_rejected(grade_files):
    files = {"a.xlsx": make_workbook(A=[{16384: 1}] * 100), "b.csv": "student,q" + "," * 2000 + "\ns001,1" * 600}
    assert ["more than 1,000,000 cells" in problem for problem in grade_files(files).problems] == [True, True]


def test_every_worksheet_of_workbook_is_read(grade_files):
    headings = ["student", *HEADINGS.split(",")]
    ana, ben = ([name, *map(float, cells.split(","))] for name, cells in (("s001", ANA_CELLS), ("s002", BEN_CELLS)))
    results = grade_files({"a.xlsx": make_workbook(Notes=[["Week three"]], A=[headings, ana], B=[headings, ben])})
    assert (summarize_rows(results), results.problems) == ([FULL, FULL, MISSING], [])
    assert "'Notes'" in results.report[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_filled_in_sheet_decodes_in_each_encoding(grade_files, encoding):
    text = (DATA / "answers" / "sheet_answer_on_next_line.txt").read_text("utf-8")
    assert summarize_rows(grade_files({"a.txt": text.encode(encoding)}))[0] == FULL


def test_second_submission_counts_once_and_times_are_shown(grade_files, tmp_path):
    grade_files({"s001-a.txt": ANA_TEXT, "s001-b.txt": "q = -3.5", "s002.txt": "q = 5.5\nf = -49.5"})
    for name, day in ("s001-a.txt", 6), ("s001-b.txt", 5):
        os.utime(tmp_path / "inbox" / name, (datetime(2027, 1, day, 9).timestamp(),) * 2)
    results = grade_files({})
    assert [(row.status, row.is_counted) for row in results.rows[:2]] == [("check", True), ("check", False)]
    assert all(text in str(results) for text in ("Mean score 4.00", "2027-01-05 09:00:00", "2027-01-06 09:00:00"))


def test_version_1_key_migrates_and_saves_as_version_2(tmp_path):
    original = json.loads((DATA / "key" / "key.json").read_text("utf-8"))
    sheet = load_key(DATA / "key")[0]
    migrated = json.loads(sheet.save_key(tmp_path / "key.json").read_text("utf-8"))
    assert (original["version"], migrated["version"]) == (1, 2)
    assert migrated["sheets"] == [original["sheets"][0] | {"name": "", "identifiers": {}}]
    assert load_key(tmp_path) == [sheet]


def test_version_1_answers_and_marks_are_recognized(grade_files):
    answers = {"format": "autograd-lite-answers", "version": 1, "student": "s001", "sheet": "PSBBRN"}
    files = {name: (DATA / name).read_bytes() for name in ("marks_version_1.csv", "marks_version_1.json")}
    results = grade_files(files | {"a.json": json.dumps(answers | {"answers": {"q": "-3.5", "f": ""}})})
    assert (summarize_rows(results), results.problems) == ([("marked", 1), MISSING, MISSING], [])


def test_workbook_formula_without_stored_result_is_not_read_as_empty():
    content, buffer = make_workbook(answers=[["s001", "=1+2", "=A9"]]), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(buffer, "w") as edited:
        for name in original.namelist():  # Excel marks a formula whose result is "" with t="str"
            edited.writestr(name, original.read(name).replace(b'<c r="C1"', b'<c r="C1" t="str"'))
    (table,) = parse_workbook(buffer.getvalue())
    assert table.rows[0].cells == ["s001", "=1+2", ""]
