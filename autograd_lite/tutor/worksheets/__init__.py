"""Backpropagation by hand: a different exercise for each student, and its grading.

`variants.py` chooses the numbers, and `questions.py` turns a graph into the records of `schema.py`. `rendering.py` and
`grading.py` work from those records alone, and `worksheet.py` is their facade. `classroom.py` serves a whole class:
`inputs.py` reads the files, `roster.py` and `submissions.py` parse them, and `results.py` saves the marks.
"""

from autograd_lite.tutor.worksheets.classroom import grade_class, make_class
from autograd_lite.tutor.worksheets.grading import Marks
from autograd_lite.tutor.worksheets.results import Results
from autograd_lite.tutor.worksheets.worksheet import Worksheet, load_key, make_worksheets, worksheet

__all__ = ["worksheet", "make_worksheets", "Worksheet", "Marks", "make_class", "grade_class", "load_key", "Results"]
