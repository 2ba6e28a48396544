"""A step sequence as a LaTeX document."""

import re

from autograd_lite.notation.escaping import escape_latex_text
from autograd_lite.tracing import StepSequence
from autograd_lite.views.exporters.sections import format_title, iterate_sections

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,graphicx,iftex}
\ifPDFTeX\else\usepackage{fontspec}\fi
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt}
% One line of a step: its label, its maths (shrunk if it is too wide) and a note.
\newsavebox{\stepbox}
\newcommand{\stepline}[3]{%
  \sbox{\stepbox}{$\displaystyle #2$}%
  \par\hangindent=2.4cm\makebox[2.4cm][l]{#1}%
  \ifdim\wd\stepbox>\dimexpr\linewidth-2.4cm\relax
    \resizebox{\dimexpr\linewidth-2.4cm\relax}{!}{\usebox{\stepbox}}%
  \else\usebox{\stepbox}\fi
  \hskip 2em{\small\itshape #3}\par}
\raggedright
"""

NON_ASCII_PREAMBLE = r"""% A character that the fonts lack is shown by its code.
% For Chinese or Japanese, compile with XeLaTeX.
\def\sparefont{}
\newcommand{\tryfont}[1]{\ifx\sparefont\empty\IfFontExistsTF{#1}{\def\sparefont{\fontspec{#1}}}{}\fi}
\ifPDFTeX\else
  \tryfont{Noto Sans CJK SC}\tryfont{Droid Sans Fallback}\tryfont{PingFang SC}\tryfont{Microsoft YaHei}
\fi
\newcommand{\unusual}[2]{%
  \ifPDFTeX\ifcsname u8:\detokenize{#1}\endcsname{\fontencoding{T1}\selectfont #1}\else[U+#2]\fi
  \else\iffontchar\font"#2 #1\else
    \def\shown{[U+#2]}{\sparefont\iffontchar\font"#2 #1\aftergroup\shownalready\fi}\shown\fi\fi}
\newcommand{\shownalready}{\def\shown{}}
"""


def export_latex(steps: StepSequence, max_step_count: int | None) -> str:
    lines = [rf"\section*{{{escape_latex_text(format_title(steps))}}}"]
    for heading, rows, step in iterate_sections(steps, max_step_count):
        lines += ["", rf"\subsection*{{{escape_latex_text(heading)}}}"]
        if step and step.forward_formula:
            lines.append(_format_row("Forward was", step.forward_formula.latex, ""))
        if step and step.source_location and step.source_location.code:
            code = rf"\texttt{{{escape_latex_text(step.source_location.code[:200])}}}"
            lines.append(_format_row("Code", code, f"line {step.source_location.line}"))
        lines += [_format_row(row.label, row.formula.latex, row.note) for row in rows]
    return make_latex_document("\n".join(lines))


def _format_row(label: str, latex: str, note: str) -> str:
    return rf"\stepline{{{label}}}{{{latex}}}{{{escape_latex_text(note)}}}"


def make_latex_document(body: str) -> str:
    """Return a complete document around `body`. It compiles whichever characters `body` contains."""
    body, non_ascii_count = re.subn(
        r"[^\x00-\x7f]", lambda match: rf"\mbox{{\unusual{{{match[0]}}}{{{ord(match[0]):04X}}}}}", body
    )
    return f"{PREAMBLE}{NON_ASCII_PREAMBLE if non_ascii_count else ''}\\begin{{document}}\n{body}\n\\end{{document}}\n"
