"""Finding the blank that a student's label refers to."""

import functools
import re
import unicodedata
from collections.abc import Callable

from autograd_lite.tutor.worksheets.schema import Sheet, SheetBlank

type BlankFinder = Callable[[object], SheetBlank | None]


@functools.lru_cache(maxsize=1024)  # every sheet of a class has the same labels
def normalize_label(label: str) -> str:
    """Remove the differences of typing, so that `∂f / ∂v₁` and `df/dv_1` are equal."""
    text = unicodedata.normalize("NFKC", label).replace("\\partial", "d").replace("∂", "d")
    return re.sub(r"[\s_{}$*`\u200b]", "", text)


def make_blank_finder(sheet: Sheet) -> BlankFinder:
    """A lookup by label, by number, or by a common name for a gradient. It ignores case unless that is ambiguous."""
    aliases: dict[str, SheetBlank | None] = {}
    for number, blank in enumerate(sheet.questions, start=1):
        gradient_names = [form.format(blank.variable) for form in ("d{}", "{}.grad", "grad {}", "{} grad")]
        names = [*gradient_names * blank.is_gradient, blank.question, str(number)]
        aliases |= dict.fromkeys(map(normalize_label, names), blank)
    aliases |= dict.fromkeys(map(normalize_label, sheet.given))
    aliases |= {normalize_label(blank.label): blank for blank in sheet.questions}
    lowercase_names = [name.lower() for name in aliases]
    caseless = {name.lower(): blank for name, blank in aliases.items() if lowercase_names.count(name.lower()) == 1}
    by_label: dict[object, SheetBlank] = {blank.label: blank for blank in sheet.questions}

    def find_blank(label: object) -> SheetBlank | None:
        name = re.sub(r"^\(?\d+[.)](?=.)|(?<=\d)[.)]$|[=:?]+$", "", normalize_label(str(label)))
        return by_label.get(label) or aliases.get(name, caseless.get(name.lower()))

    return find_blank
