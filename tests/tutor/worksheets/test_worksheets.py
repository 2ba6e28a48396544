import csv
import json
import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.cli import main
from autograd_lite.tutor.worksheets import grade_class, load_key, make_class, make_worksheets

NAMES = ["Ada Lovelace", "=HYPERLINK(1)", "</script><b>", "../up", "007", "Zoë_%&$x^{", "权重"]


def compute_product(x, y, z):
    q = x + y
    return q * z


def compute_neuron_loss(w, x, b, y):
    z = (w * x).named("p") + b
    a = al.sigmoid(z)
    return (((a - y).named("e")) ** 2).named("L")


def compute_fork(a, b):
    c = a + b
    d = b + 1
    e = c * d
    return e


def solve_product(sheet, q=None):
    x, y, z = sheet.given.values()
    q = x + y if q is None else q
    return {"q": q, "f": q * z, "df/dq": z, "df/dx": z, "df/dy": z, "df/dz": q}


def get_results(marks):
    return [item.result for item in marks.items]


def test_variants_differ_and_have_no_coincidences():
    sheets = make_worksheets(compute_product, [str(n) for n in range(200)], seed=3)
    assert len({tuple(sheet.given.values()) for sheet in sheets}) == len({sheet.code for sheet in sheets}) == 200
    for sheet in sheets:
        x, y, z = sheet.given.values()
        assert sheet.key == solve_product(sheet)
        assert all(value == int(value) and 1 < abs(value) < 10 for value in (x, y, z))
        assert abs(x + y) not in (0, 1, abs(z))
        assert abs(x) != abs(y)
        assert x + y != x * y


def test_no_mistake_at_fork_or_sigmoid_gives_correct_answer():
    for sheet in make_worksheets(compute_fork, [""] * 60):
        c, d, total = sheet.key["c"], sheet.key["d"], sheet.key["de/db"]
        assert total not in (c, d, 2, 1, c + 1, d + 1, -total)
    for sheet in make_worksheets(compute_neuron_loss, [""] * 60):
        z, a = sheet.key["z"], sheet.key["a"]
        assert all(
            abs(mistake / (a * (1 - a)) - 1) > 0.04 for mistake in (z * (1 - z), 1, a * (1 - a) / sheet.key["dL/da"])
        )


def test_seed_determines_numbers_and_values_restrict_them():
    assert (
        al.worksheet(compute_product, seed=5).given
        == al.worksheet(compute_product, seed=5).given
        != al.worksheet(compute_product, 6).given
    )
    sheet = al.worksheet(compute_neuron_loss, values={"y": 1, "x": [0.5, 1.5]})
    assert sheet.given["y"] == 1
    assert sheet.given["x"] in (0.5, 1.5)
    assert "dL/dy" not in sheet.blanks


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: x * x,
        lambda x, y, z: x + y + z,
        lambda w, x, b: al.relu(w * x + b) ** 2,
        lambda x, y: x.log() + x * y - y.sin(),
        lambda x, y: al.maximum(x, y) * x / y.sqrt(),
        lambda w, x, y=1: al.nn.functional.binary_cross_entropy(al.sigmoid(w * x), y),
        lambda w, x: (w * x - 3) ** 2 + 0.001 * w**2,
        lambda w, x, v, u: al.sigmoid(u * al.tanh(v * al.sigmoid(w * x))),
        lambda x, y: al.where(x > y, x * y, x / y),
    ],
)
def test_key_matches_finite_differences(fn):
    for sheet in make_worksheets(fn, list("abc")):
        for name in (name for name in sheet.given if f"df/d{name}" in sheet.key):
            up, down = (
                fn(**{item: al.tensor(value + step * (item == name)) for item, value in sheet.given.items()}).item()
                for step in (1e-6, -1e-6)
            )
            assert sheet.key[f"df/d{name}"] == pytest.approx((up - down) / 2e-6, rel=1e-5)
        rounded = {label: f"{value:#.3g}" for label, value in sheet.key.items()}
        assert sheet.grade(rounded).score == len(sheet.blanks)


def test_tensor_from_enclosing_scope_is_given():
    rate, shift = al.variable(2.5, name="r"), al.tensor(0.25, name="s")
    sheet = al.worksheet(lambda x: (x * rate + shift) ** 2)
    assert (sheet.given["r"], sheet.given["s"]) == (2.5, 0.25)
    assert sheet.grade(sheet.key | {"f": 1}).first_wrong == "f"


def test_worksheet_rejects_unsuitable_functions():
    with pytest.raises(ValueError, match="Only 2 of 5"):
        make_worksheets(compute_product, list("abcde"), values={"x": [2, 3], "y": 4, "z": -9})
    with pytest.raises(ValueError, match="not finite"):
        al.worksheet(lambda x: al.log(-x * x))
    with pytest.raises(TypeError, match="single number"):
        al.worksheet(lambda x: (x * al.ones(3)).sum())
    with pytest.raises(ValueError, match="the inputs are x, y, z"):
        al.worksheet(compute_product, values={"w": 1})


def test_follow_through_earns_credit():
    sheet = al.worksheet(compute_product, seed=1)
    answers = solve_product(sheet, q=sheet.key["q"] + 20)
    marks = sheet.grade(answers)
    assert get_results(marks) == ["wrong", "follow_through", "correct", "correct", "correct", "follow_through"]
    assert (marks.score, marks.out_of, marks.first_wrong) == (5, 6, "q")
    assert sheet.grade(answers, follow_through=0.5).score == 4
    assert sheet.grade(dict.fromkeys(sheet.blanks, 0)).score == 0
    assert sheet.grade({}).score == 0


@pytest.mark.parametrize("digit_count", [3, 4])
def test_rounding_loses_no_mark_and_one_mistake_loses_one(digit_count):
    def round_result(value):
        return float(f"{value:.{digit_count}g}")

    for sheet in make_worksheets(compute_neuron_loss, [""] * 25):
        w, x, b, y = sheet.given.values()
        for mistake in False, True:
            p = round_result(w * x)
            z = round_result(p + b)
            a = round_result(1 / (1 + math.exp(-z)))
            e = round_result(a - y)
            de = round_result(2 * e)
            dz = round_result(de * round_result(z * (1 - z) if mistake else a * (1 - a)))
            answers = {
                "p": p,
                "z": z,
                "a": a,
                "e": e,
                "L": round_result(e * e),
                "de": de,
                "da": de,
                "dy": -de,
                "dz": dz,
                "dp": dz,
            }
            marks = sheet.grade(answers | {"db": dz, "dw": round_result(dz * x), "dx": round_result(dz * w)})
            assert (marks.out_of - marks.score, marks.first_wrong) == ((1, "dL/dz") if mistake else (0, None)), marks


def test_random_answers_earn_almost_nothing():
    rng, sheet = np.random.default_rng(0), al.worksheet(compute_neuron_loss)
    assert sum(sheet.grade([f"{x:.3g}" for x in rng.normal(size=13)]).score for _ in range(50)) <= 5


def test_known_mistake_is_named_and_hints_have_three_levels():
    sheet = al.worksheet(compute_fork, seed=2)
    a, b = sheet.given.values()
    wrong = sheet.grade(sheet.key | {"de/db": b + 1}).items[-1]
    assert (wrong.result, wrong.mistake) == ("wrong", "missing_path")
    assert "through d" in wrong.message
    where, rule, numbers = (sheet.hint("∂e/∂b", level) for level in (1, 2, 3))
    assert "c = a + b" in where
    assert "∂e/∂c" in rule
    assert f"{abs(a + b):g}" in numbers


def test_labels_and_numbers_are_parsed_in_each_notation():
    sheet = al.worksheet(compute_product, values={"x": 2, "y": 5, "z": -4})
    text = "Q = 2 + 5 = 7\n2) −28\n2: -56/2\n∂f / ∂q = –4\nx.grad: -4,0\n5. DF/DY = - 4\ndz = 7.\nx = 2\nw = 3"
    marks = sheet.grade(text)
    assert (marks.score, marks.ignored) == (6, ["w"])
    assert get_results(sheet.grade({"q": "seven", "f": "1 2", "dq": -4, "df/dq": 4}))[:3] == ["unreadable"] * 3
    assert get_results(sheet.grade({"q": "(7)", "f": "(28)"}))[:2] == ["correct", "unreadable"]


@pytest.mark.parametrize("suffix", ["html", "tex", "txt", "json", "pdf"])
def test_student_sheet_does_not_depend_on_key(suffix, tmp_path):
    sheet = al.worksheet(compute_neuron_loss, student=NAMES[2])
    sheet.save_key(tmp_path / "key.json")
    document = json.loads((tmp_path / "key.json").read_text("utf-8"))
    for blank in document["sheets"][0]["questions"]:
        blank.update(answer=123.0, hints=[], slips=[])
    (tmp_path / "other.json").write_text(json.dumps(document))
    (other,) = load_key(tmp_path / "other.json")
    assert sheet.save(tmp_path / f"a.{suffix}").read_bytes() == other.save(tmp_path / f"b.{suffix}").read_bytes()


def test_key_is_never_overwritten(tmp_path):
    (sheet,) = make_class(compute_product, ["ada"], tmp_path)
    key, answers = tmp_path / "key.json", tmp_path / "answers.csv"
    before, marks = key.read_bytes(), grade_class(key, answers)
    for write in sheet.save, sheet.save_key, marks.save, lambda _: make_class(compute_product, 2, tmp_path):
        with pytest.raises(FileExistsError):
            write(key)
    with pytest.raises(FileExistsError):
        marks.save(answers)
    assert key.read_bytes() == before


def test_version_1_key_grades_answers():
    (sheet,) = load_key(Path(__file__).with_name("key_version_1.json"))
    assert sheet.grade(solve_product(sheet, q=31)).score == 5


def test_damaged_or_newer_key_is_rejected(tmp_path):
    text = Path(__file__).with_name("key_version_1.json").read_text("utf-8")
    for changed, reason in (
        (text[:300], "JSON"),
        (text.replace('"version": 1', '"version": 3'), "newer"),
        ("{}", "format"),
    ):
        (tmp_path / "key.json").write_text(changed, "utf-8")
        with pytest.raises(ValueError, match=reason):
            load_key(tmp_path)


@pytest.mark.parametrize(
    "roster",
    [
        "ada\n\n bo \n",
        "\ufeffName,Student ID\r\nAda L,ada\r\nBo,bo\r\n,\r\n",
        'Class list\nid;name\nada;"L; Ada"\nbo;Bo\n',
    ],
)
def test_make_class_reads_roster_layouts(roster, tmp_path):
    (tmp_path / "roster.csv").write_text(roster, "utf-8")
    assert [sheet.student for sheet in make_class(compute_product, tmp_path / "roster.csv", tmp_path / "hw")] == [
        "ada",
        "bo",
    ]


def test_invalid_class_writes_nothing(tmp_path):
    with pytest.raises(ValueError, match="twice"):
        make_class(compute_product, ["Ada", "ada"], tmp_path / "hw")
    with pytest.raises(ValueError, match="docx"):
        make_class(compute_product, 2, tmp_path / "hw", formats=["html", "docx"])
    assert not any(tmp_path.iterdir())


def test_cli_makes_and_grades_class(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("roster.txt").write_text("\n".join(NAMES), "utf-8")
    assert main(["worksheet", "q = x + y; f = q z", "--roster", "roster.txt", "-o", "hw", "--format", "txt"]) == 0
    sheets, inbox = load_key("hw"), Path("inbox")
    assert len(list(Path("hw/sheets").iterdir())) == len(NAMES)
    inbox.mkdir()
    answers = [solve_product(sheet) for sheet in sheets]
    (inbox / "ada lovelace.txt").write_text("\n".join(f"{label} = {value}" for label, value in answers[0].items()))
    (inbox / "b.json").write_text(json.dumps({"student": NAMES[1], "answers": answers[1] | {"f": "=1+cmd|x"}}))
    sheets[2].save_key(inbox / "filled in.txt")
    rows = [
        ["Timestamp", "Student", *answers[3]],
        ["noon", NAMES[3], *answers[3].values()],
        ["", "7", *answers[4].values()],
    ]
    (inbox / "form.csv").write_text("\n".join(";".join(map(str, row)).replace(".0", ",0") for row in rows))
    (inbox / "long.csv").write_text(f"sheet,blank,answer\n{sheets[5].code},q,{answers[5]['q']}\n")
    invalid_files = {
        "cut.json": b'{"student": ',
        "deep.json": b"[" * 100_000,
        "photo.png": b"\x89PNG",
        "latin.txt": b"q = \xe9",
        "stranger.txt": b"student: nobody\nq = 1",
        "old.txt": b"sheet: XXXXXX\nq = 1",
        "swapped.txt": f"student: 007\nsheet: {sheets[0].code}\nq = 1".encode(),
    }
    for name, content in invalid_files.items():
        (inbox / name).write_bytes(content)

    assert main(["grade", "hw", "inbox", "-o", "marks.csv", "-o", "marks.json"]) == 1
    output = capsys.readouterr().out
    assert all(f"Not marked: {inbox / name}" in output for name in invalid_files)
    document = json.loads(Path("marks.json").read_text("utf-8"))
    assert sorted(Path(problem.split(":")[0]).name for problem in document["problems"]) == sorted(invalid_files)
    assert [item["score"] for item in document["students"]] == [6, 5, 6, 6, 6, 1, None]
    with Path("marks.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.reader(file))
    assert [row[1] for row in table[1:]] == ["marked", "check", "marked", "marked", "marked", "marked", "missing"]
    assert not any(cell.startswith(tuple("=+-@")) for row in table for cell in row)


def test_distinct_submissions_each_have_row(tmp_path):
    (sheet,) = make_class(compute_product, ["ada"], tmp_path / "hw")
    for name, q in ("a", None), ("copy", None), ("b", 40):
        (tmp_path / f"{name}.json").write_text(json.dumps({"student": "ada"} | solve_product(sheet, q)))
    rows = grade_class(tmp_path / "hw", sorted(tmp_path.glob("*.json"))).rows
    assert [(row.status, row.marks.score) for row in rows] == [("check", 6), ("check", 5)]


def test_custom_op_is_graded_from_key_alone(tmp_path):
    cube = al.op(lambda g, out, x: 3 * g * x**2, name="cube")(lambda x: x**3)
    al.worksheet(lambda x, y: cube(x).named("c") * y).save_key(tmp_path / "key.json")
    (sheet,) = load_key(tmp_path)
    marks = sheet.grade(sheet.key | {"df/dc": 50, "df/dx": 150 * sheet.given["x"] ** 2})
    assert (marks.first_wrong, marks.score) == ("df/dc", 4)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    make_class(compute_neuron_loss, NAMES, tmp_path, title="100% of $x_1$ & more", formats=["tex"])
    subprocess.run(["pdflatex", "-halt-on-error", "print.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "print.pdf").read_bytes().startswith(b"%PDF")


def test_html_sheet_saves_gradable_answers(browser, tmp_path):
    (sheet,) = make_class(compute_product, [NAMES[2]], tmp_path / "hw")
    page, page_errors = browser.new_page(), []
    page.on("pageerror", page_errors.append)
    page.goto(next((tmp_path / "hw" / "sheets").iterdir()).as_uri())
    assert page.input_value("#student") == NAMES[2]
    for label, value in solve_product(sheet).items():
        page.fill(f'[data-blank="{label}"]', f"{value:.1f}".replace(".", ",").replace("-", "−"))
    page.reload()
    with page.expect_download() as download:
        page.click("button")
    download.value.save_as(tmp_path / "renamed.json")
    assert grade_class(tmp_path / "hw", tmp_path / "renamed.json").rows[0].marks.score == 6
    assert not page_errors


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "separator"), [("class.csv", ";"), ("class.txt", "\t")])
def test_windows_spreadsheet_files_are_read(tmp_path, encoding, name, separator):
    (tmp_path / "roster.txt").write_bytes("Zoë\r\n李\r\n".encode(encoding))
    sheets = make_class(lambda x, y: x / y, tmp_path / "roster.txt", tmp_path / "class")
    assert [sheet.student for sheet in sheets] == ["Zoë", "李"]
    rows = [["student", "f", "df/dx", "df/dy"]]
    for sheet in sheets:
        x, y = sheet.given.values()
        rows.append([sheet.student, *(f"{item:.4g}".replace(".", ",") for item in (x / y, 1 / y, -x / y**2))])
    (tmp_path / name).write_bytes("\r\n".join(map(separator.join, rows)).encode(encoding))
    assert [row.marks.score for row in grade_class(tmp_path / "class", tmp_path / name).rows] == [3, 3]


def test_pdf_does_not_depend_on_matplotlib_style(tmp_path):
    from matplotlib import style

    sheet = al.worksheet(compute_neuron_loss, student=NAMES[2])
    expected = sheet.save(tmp_path / "plain.pdf").read_bytes()
    with style.context("dark_background"):
        assert sheet.save(tmp_path / "dark.pdf").read_bytes() == expected


def test_function_with_unrecorded_write_is_rejected():
    def square_shifted(x, y):
        h = x * y
        h.data += 1.5
        return h * h

    with pytest.raises(ValueError, match="changes h under no_grad or through"):
        al.worksheet(square_shifted)
