"""Marks for students who round, make one arithmetic error, or use a wrong method."""

import math
import random
from pathlib import Path

import pytest

import autograd_lite as al
from autograd_lite.expressions.interpreter import parse
from autograd_lite.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits
from autograd_lite.tutor.worksheets import load_key, make_worksheets
from tests.tutor.worksheets.simulated_students import EXERCISES, Student, solve

FORMATS = [".3g", "#.4g", ".5g", ".3f"]
NEURON = {"w": -2, "x": 5, "b": 7, "y": 1}


def make_sheet(expression, **values):
    return al.worksheet(parse(expression, tuple(values)), values=values)


def make_neuron_sheet():
    return al.worksheet(parse(EXERCISES["neuron"][0]), values=NEURON | {name: [NEURON[name]] * 2 for name in "wxb"})


def get_lost_indices(marks):
    return [index for index, item in enumerate(marks.items) if not item.points]


def make_students(exercise, inputs, style, rng):
    """One student with no error, one with an arithmetic error, and one with a wrong method."""
    exact = solve(exercise, inputs, Student(".17g", rounds_operations=False))
    offset = rng.choice([1, -1, 2, 0.5])
    index, method_index = rng.choice(
        [
            (index, method_index)
            for index, values in enumerate(exact.wrong_methods)
            for method_index, value in enumerate(values)
            if not math.isclose(value, float(exact.answers[index]), abs_tol=1e-12)
        ]
    )
    return [
        Student(*style),
        Student(*style, rng.randrange(len(exact.answers)), lambda value, _: value + offset * max(1, abs(value) // 3)),
        Student(*style, index, lambda _, wrong_methods: wrong_methods[method_index]),
    ]


@pytest.mark.parametrize("exercise", EXERCISES)
def test_simulated_students_lose_exactly_the_mark_of_their_error(exercise):
    expression, values = EXERCISES[exercise]
    sheets = make_worksheets(parse(expression, tuple(values)), [""] * 200, values=values)
    styles = [(format_spec, rounds_operations) for format_spec in FORMATS for rounds_operations in (False, True)]
    rng, graded_count = random.Random(0), 0
    for sheet_index, sheet in enumerate(sheets):
        for student in make_students(exercise, sheet.given, styles[sheet_index % len(styles)], rng):
            if paper := solve(exercise, sheet.given, student):
                expected = [] if student.error_index is None else [student.error_index]
                assert get_lost_indices(sheet.grade(paper.answers)) == expected, (sheet.given, student, paper.answers)
                graded_count += 1
    assert graded_count > 570


def test_full_precision_after_one_error_loses_one_mark():
    answers = "−9 −2 0.1192 −0.8808 0.7758 −1.762 −1.762 −0.1850 −0.1850 −0.9248 0.3699 −0.1850".split()  # noqa: SIM905
    marks = make_neuron_sheet().grade(answers)
    assert (marks.score, marks.out_of, marks.first_wrong) == (11, 12, "v₁")
    assert {item.result for item in marks.items[1:]} == {"follow_through"}


@pytest.mark.parametrize("index", range(1, 12))
def test_a_second_error_of_three_percent_loses_its_mark(index):
    paper = solve("neuron", NEURON, Student("#.4g", False, 0, lambda value, _: value + 1))
    paper.answers[index] = f"{float(paper.answers[index]) * 1.03:.4f}"
    assert get_lost_indices(make_neuron_sheet().grade(paper.answers)) == [0, index]


def test_a_denominator_rounded_to_three_decimals_is_accepted():
    inputs = {"x": -0.8, "y": -0.5}  # s² = 0.0196 becomes 0.020
    sheet = make_sheet(EXERCISES["quotient"][0], **inputs)
    assert get_lost_indices(sheet.grade(solve("quotient", inputs, Student(".3f", True)).answers)) == []


def test_exact_answers_stay_exact_where_terms_cancel():
    inputs = {"w": 4, "x": 9, "b": -7, "v": -6}  # ∂L/∂w = 54.6 − 54
    paper = solve("relu", inputs, Student(".3g", True, 11, lambda value, _: value + 0.5))
    assert get_lost_indices(make_sheet(EXERCISES["relu"][0], **inputs).grade(paper.answers)) == [11]


def test_zeros_after_a_wrongly_inactive_relu_follow_through():
    inputs = {"w": 2, "x": 3, "b": 4, "v": 5}
    paper = solve("relu", inputs, Student(".4g", False, 1, lambda value, _: -value))
    marks = make_sheet(EXERCISES["relu"][0], **inputs).grade(paper.answers)
    assert paper.answers.count("0") >= 5
    assert get_lost_indices(marks) == [1]


@pytest.mark.parametrize("zero", [0, "0", "0.000"])
def test_zeros_to_the_end_of_the_sheet_earn_nothing(zero):
    sheet = make_neuron_sheet()
    assert sheet.grade([zero] * 12).score == 0
    assert sheet.grade([*list(sheet.key.values())[:5], *[zero] * 7]).score == 5


def test_an_error_that_gives_zero_loses_one_mark():
    sheet = make_sheet(EXERCISES["product"][0], x=2, y=5, z=-4)
    assert get_lost_indices(sheet.grade([0, 0, -4, -4, -4, 0])) == [0]


@pytest.mark.parametrize("replacement", ["9.99", "", "unknown"])
def test_rounded_work_counts_after_an_answer_that_is_miscopied_or_missing(replacement):
    for index in range(12):
        answers = solve("neuron", NEURON, Student(".3g", True)).answers
        answers[index] = replacement
        marks = make_neuron_sheet().grade(answers, follow_through=0.5)
        assert (marks.score, get_lost_indices(marks)) == (11, [index])


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ("1/(1+e^2)", "correct"),
        ("a = 1 / (1 + exp(2))", "correct"),
        ("e⁻²/(1 + e⁻²)", "correct"),
        ("1/(1+e^-2)", "wrong"),
        ("0.1 + 0.0192", "unreadable"),
        ("1/(1+e^z)", "unreadable"),
        ("9^9^9^9", "unreadable"),
        ("(" * 5000, "unreadable"),
        ("inf", "unreadable"),
    ],
    ids=lambda value: value[:20],
)
def test_closed_forms_are_exact_answers(answer, result):
    assert make_sheet("a = σ(z)", z=-2).grade([answer]).items[0].result == result


def test_a_fraction_may_be_continued_as_a_decimal():
    sheet = make_sheet("q = x / y; f = q * z", x=1, y=3, z=7)
    assert [item.result for item in sheet.grade(["1/3", "2.331"]).items[:2]] == ["correct", "correct"]


def test_rounded_input_to_a_custom_op_is_accepted():
    cube = al.op(lambda g, out, x: 3 * g * x**2, name="cube")(lambda x: x**3)
    sheet = al.worksheet(lambda x, y: cube(x / y), values={"x": 4, "y": 3})
    assert [item.result for item in sheet.grade(["1.33", f"{1.33**3:.3g}"]).items[:2]] == ["correct", "correct"]
    assert sheet.grade(["1.33", "2.45"]).items[1].result == "wrong"


@pytest.mark.parametrize(
    ("loss_function", "answers", "expected"),
    [
        (lambda q, c: binary_cross_entropy(q, 1.0), ["0.7", "0.357"], "follow_through"),
        (lambda q, c: binary_cross_entropy(q, 1.0), ["1.2", "-0.182"], "wrong"),
        (lambda q, c: binary_cross_entropy(q, 0.0), ["-0.4", "-0.336"], "wrong"),
        (lambda q, c: binary_cross_entropy(q, 1.0), ["1", "-0.004"], "wrong"),  # the rounding interval exceeds 1
        (lambda q, c: binary_cross_entropy(c, q), ["1.2", "0.187"], "wrong"),
        (lambda q, c: binary_cross_entropy_with_logits(c, q), ["0.7", "0.613"], "follow_through"),
        (lambda q, c: binary_cross_entropy_with_logits(c, q), ["1.2", "0.263"], "wrong"),
    ],
)
def test_cross_entropy_follows_through_only_from_a_probability(loss_function, answers, expected):
    sheet = al.worksheet(lambda a, b, c: loss_function(a * b, c), values={"a": 0.5, "b": 0.8, "c": 0.7})
    assert [item.result for item in sheet.grade(answers).items[:2]] == ["wrong", expected]


def test_version_1_key_follows_through_a_rounded_error():
    (sheet,) = load_key(Path(__file__).with_name("key_version_1.json"))
    paper = solve("product", sheet.given, Student(".3g", False, 0, lambda value, _: value + 1 / 3))
    assert get_lost_indices(sheet.grade(paper.answers)) == [0]


def test_grading_under_no_grad_gives_the_same_marks():
    sheet = make_neuron_sheet()
    answers = solve("neuron", NEURON, Student(".3g", True, 0, lambda value, _: value + 1)).answers
    with al.no_grad():
        assert sheet.grade(answers).score == 11
