"""A board as a LaTeX table. It needs the booktabs package, and no other."""

import re

from benchbed.results.sheet import TIE, UNTESTED, Cell, Line, make_sheet
from benchbed.results.standings import Standings

_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a line's \\, a bare [ or * would be read as its option.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    TIE: r"$^\dagger$",
}
_LIGATURE = re.compile(r"([-,])(?=\1)")
# pdfLaTeX's default fonts have ASCII and most letters of Latin-1.
_UNPRINTABLE = re.compile(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")


def as_latex(standings: Standings) -> str:
    sheet = make_sheet(standings)
    columns = "l" * (1 + sheet.scores) + "r" * (len(sheet.headers) - sheet.scores)
    notes = list(map(escape, sheet.notes))
    if not all(line.tuned for line in sheet.lines):
        notes.append(r"$^\ast$ Untuned.")
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{2pt}",
        rf"\caption{{Test results on {escape(sheet.title)}. {' '.join(notes)}}}",
        rf"\label{{tab:board-{standings.board.id}}}",
        r"\smallskip",
        r"\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}" + columns + "@{}}",
        r"\toprule",
        " & ".join(["Model", *map(escape, sheet.headers)]) + r" \\",
        r"\midrule",
        *map(_line, sheet.lines),
        r"\bottomrule",
        r"\end{tabular*}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character) for character in text)
    return _UNPRINTABLE.sub(_in_unicode_engines_only, _LIGATURE.sub(r"\1{}", escaped))


def _in_unicode_engines_only(found: re.Match[str]) -> str:
    code = ord(found[0])
    return rf'\ifdefined\Umathcode\char"{code:X} \else(U+{code:04X})\fi{{}}'


def _line(line: Line) -> str:
    name = escape(line.name) + ("" if line.tuned else r"$^\ast$")
    return " & ".join([name, *map(_cell, line.cells)]) + r" \\"


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{cell.text}}}" if cell.best else escape(cell.text)
    spread = rf"{{\tiny$\pm${cell.spread.removeprefix('0')}}}" if cell.spread else ""
    return text + spread + ("$^?$" if cell.mark == UNTESTED else escape(cell.mark))
