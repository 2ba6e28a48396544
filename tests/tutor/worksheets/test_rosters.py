"""Reading rosters, from the command line."""

from pathlib import Path

import pytest

from autograd_lite.cli import main
from autograd_lite.tutor.worksheets import load_key, make_class

ROSTERS = Path(__file__).with_name("classroom_data") / "rosters"
NAMES, EMAILS = ["Ana Ruiz", "Ben Okoro"], ["ana@example.edu", "ben@example.edu"]


@pytest.fixture
def run_worksheet(tmp_path, capsys):
    """Return a function from a roster's path or content to (sheets or None, printed text)."""

    def run(roster, *options, suffix=".csv"):
        if not isinstance(roster, Path):
            content, roster = roster, tmp_path / f"roster{suffix}"
            roster.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["worksheet", "x*y+x", "--roster", str(roster), "-o", str(tmp_path / "class"), *options])
        assert (tmp_path / "class").exists() == (status == 0)
        return load_key(tmp_path / "class") if status == 0 else None, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("file_name", "expected_ids", "expected_column"),
    [
        ("canvas_gradebook.csv", ["40117", "40118"], "'ID' and named by 'Student'"),
        ("canvas_manual_posting.csv", ["40117"], "'ID'"),
        ("canvas_same_name.csv", ["40117", "40118"], "'ID'"),
        ("msforms.csv", EMAILS, "'Email' and named by 'Name'"),
        ("heading_students.csv", NAMES, "'Students'"),
        ("heading_netid.csv", ["aruiz", "bokoro"], "'NetID'"),
        ("first_last.txt", NAMES, "'First name + Last name'"),
        ("first_last.csv", NAMES, "'First name + Last name'"),
        ("name_is_surname.csv", ["1001", "1002"], "'Matrikelnummer' and named by 'Vorname + Name'"),
        ("outlook_list.txt", EMAILS, EMAILS[0]),
        ("moodle_participants.csv", EMAILS, "'Email address'"),
        ("moodle_de.csv", ["1001", "1002"], "'ID-Nummer'"),
        ("blackboard_empty_student_id.csv", ["aruiz", "bokoro"], "'Username'"),
        ("last_first_noheader.csv", ["Ruiz, Ana", "Okoro, Ben"], "Each line is a student"),
        ("roster.xlsx", ["s001", "s002", "s003"], "'student id'"),
        ("excel_cp1252.csv", ["José Muñoz", "Zoë Brandt"], "'name'"),
    ],
)
def test_exported_roster_gives_its_students(run_worksheet, file_name, expected_ids, expected_column):
    sheets, output = run_worksheet(ROSTERS / file_name)
    assert [sheet.student for sheet in sheets] == expected_ids
    assert expected_column in output


def test_key_keeps_every_identifier_and_skipped_rows_are_printed(run_worksheet):
    sheets, output = run_worksheet(ROSTERS / "canvas_gradebook.csv")
    assert sheets[0].name == "Ruiz, Ana"
    assert sheets[0].identifiers == {
        "ID": "40117",
        "SIS User ID": "s001",
        "SIS Login ID": "aruiz",
        "Student": "Ruiz, Ana",
    }
    assert "Skipped line 2, 'Points Possible'" in output
    assert "Skipped line 5, 'Student, Test'" in output


@pytest.mark.parametrize(
    ("content", "expected_ids"),
    [
        ("Ann\nId\nCy\nDi\n", ["Ann", "Id", "Cy", "Di"]),
        ("Class list\n\nname\nAnn\nBo\n", ["Ann", "Bo"]),
        ("# Spring\nAnn\nBo\n", ["Ann", "Bo"]),
        ("Ruiz, Ana\nOkoro, Ben\n", ["Ruiz, Ana", "Okoro, Ben"]),
        ('Samuel "Sam" Sample\nBo\n', ['Samuel "Sam" Sample', "Bo"]),
        ("Student 1\nStudent 2\n", ["Student 1", "Student 2"]),
        ("```\nid,name\ns1,Ann\nTotal,1\n```\n", ["s1"]),
        ("id,name\n1,Ann\n2,Bo\n", ["1", "2"]),
        ("id,name\ns1,Ann\n,Ann\ns3,Cy\n", ["s1", "Ann", "s3"]),
        ("#\tName\tContact\n1\tAnn\ta@example.edu\n2\tAnn\tb@example.edu\n", ["a@example.edu", "b@example.edu"]),
        ("Ruiz, Ana <ana@example.edu>; ben@example.edu", EMAILS),
    ],
)
def test_typed_roster_gives_its_students(run_worksheet, content, expected_ids):
    sheets, _ = run_worksheet(content, suffix=".txt")
    assert [sheet.student for sheet in sheets] == expected_ids


@pytest.mark.parametrize(
    ("roster", "expected_cause"),
    [
        (ROSTERS / "roster.json", "it is JSON"),
        (ROSTERS / "textedit.rtf", "it is RTF"),
        ("", "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
        ("s1,Ann\ns2,Bo\n", "no heading"),
        ("name,section\nAnn,A\nann,B\n", "'name' has 'ann' twice, on lines 2 and 3"),
        ("id,name\ns1,Ruiz, Ana\n", "line 2 has more cells"),
        ('id,name\ns1,"Ann\ns2,Bo\n', "line 2 is not valid CSV"),
        pytest.param("a\n" * 2_600_000, "larger than 5 MB", id="oversized"),
    ],
)
def test_invalid_roster_error_names_cause(run_worksheet, roster, expected_cause):
    sheets, output = run_worksheet(roster)
    assert sheets is None
    assert expected_cause in output


@pytest.mark.parametrize(
    ("roster", "id_column", "expected_ids"),
    [
        (ROSTERS / "canvas_gradebook.csv", "sis user id", ["s001", "s002"]),
        (ROSTERS / "msforms.csv", "ID", ["1", "2"]),
        ("Kennung,Kurs\nk1,A\nk2,A\n", "Kennung", ["k1", "k2"]),
        ("Kennung\nk1\nk2\n", "Kennung", ["k1", "k2"]),
    ],
)
def test_id_column_chooses_primary_identifier(run_worksheet, roster, id_column, expected_ids):
    sheets, _ = run_worksheet(roster, "--id-column", id_column)
    assert [sheet.student for sheet in sheets] == expected_ids


@pytest.mark.parametrize(("id_column", "expected_cause"), [("Matrikel", "'SIS Login ID'"), ("Student", "twice")])
def test_invalid_id_column_is_rejected(run_worksheet, id_column, expected_cause):
    sheets, output = run_worksheet(ROSTERS / "canvas_same_name.csv", "--id-column", id_column)
    assert sheets is None
    assert expected_cause in output


def test_make_class_takes_id_column_only_with_roster_file(tmp_path):
    sheets = make_class(lambda x, y: x * y, ROSTERS / "roster.xlsx", tmp_path / "a", id_column="email")
    assert [sheet.student for sheet in sheets][:2] == EMAILS
    with pytest.raises(ValueError, match="roster file"):
        make_class(lambda x, y: x * y, 2, tmp_path / "b", id_column="email")
