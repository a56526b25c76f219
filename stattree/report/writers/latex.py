"""A LaTeX article with booktabs tables. Figures, and any font that it needs, go beside it."""

import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from stattree.report import document as doc
from stattree.report.cells import Cell, CellGrid, page_grids
from stattree.report.fonts import bundled_fonts, drawable, family_of, font_of
from stattree.report.job import AppendixStart, Job, continued, outline
from stattree.report.text import lines_of, pieces

# A typical character's width over the type size, in Latin Modern.
_EM = 0.58
_LONGEST_WORD = 24
_MATH = {
    "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty", "−": "-",
    "∈": r"\in", "∉": r"\notin", "→": r"\rightarrow", "χ": r"\chi", "α": r"\alpha",
    "κ": r"\kappa", "▲": r"\blacktriangle", "▼": r"\blacktriangledown", "◆": r"\blacklozenge",
}  # fmt: skip
_SPELLINGS = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"\\ensuremath{{{name}}}" for char, name in _MATH.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "'": r"\textquotesingle{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        # After \\ or \item, these would be read as the command's own options.
        "[": "{[}",
        "*": "{*}",
    }
)
# Pairs that TeX's fonts would join into a dash or a quotation mark.
_LIGATURE = re.compile(r"([-<>,])(?=\1)")
# What pdfLaTeX can set with no help: Western and Central European letters, and punctuation.
_PLAIN = re.compile(f"[ -~¡-¬®-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-ž–—‘’“”•…‰€{''.join(_MATH)}]*")


def write(job: Job) -> bytes:
    writer, document = _LatexWriter(job), job.document
    subtitles = [writer.text(text) for text in (document.author, document.purpose) if text]
    body = [rf"\reporttitle{{{writer.text(document.title)}}}{{{_lines(subtitles)}}}"]
    body += ["\n".join(writer.block(block, caption)) for block, caption in outline(document)]
    preamble = (files(__package__) / "templates" / "preamble.tex").read_text("utf-8")
    engine = "xelatex" if writer.fonts else "pdflatex"
    head = "\n".join([f"% !TeX program = {engine}", preamble, *writer.font_commands()])
    return "\n\n".join([head, r"\begin{document}", *body, "\\end{document}\n"]).encode()


def _lines(lines: list[str]) -> str:
    return "\\par\n".join(lines)


class _LatexWriter:
    def __init__(self, job: Job) -> None:
        self.job = job
        # The number that \script knows each font file by.
        self.fonts: dict[str, int] = {}

    def text(self, text: str, width: int = _LONGEST_WORD) -> str:
        return r"\allowbreak{}".join(map(self._escaped, pieces(drawable(text), width)))

    def _escaped(self, text: str) -> str:
        if _PLAIN.fullmatch(text):
            return _LIGATURE.sub(r"\1\\kern0pt{}", text.translate(_SPELLINGS))
        runs = (("".join(run), font) for font, run in groupby(text, self._font_number))
        return "".join(rf"\script{{{n}}}{{{run}}}" if n else self._escaped(run) for run, n in runs)

    def _font_number(self, char: str) -> int:
        if _PLAIN.fullmatch(char):
            return 0
        return self.fonts.setdefault(font_of(char) or "", len(self.fonts) + 1)

    def font_commands(self) -> Iterator[str]:
        if self.fonts:
            yield r"\RequireTUTeX % This text needs XeLaTeX or LuaLaTeX."
        for path, number in self.fonts.items():
            command = rf"\expandafter\newfontfamily\csname script{number}\endcsname"
            file = Path(path)
            if path in bundled_fonts():
                self.job.attachments[self.job.path.with_name(file.name)] = file.read_bytes()
                yield f"{command}{{{file.name}}}[Path=./, Scale=0.92]"
            else:
                yield f"{command}{{{family_of(path)}}}[Scale=0.92]"

    def block(self, block: doc.Block, caption: str) -> Iterator[str]:
        match block:
            case AppendixStart(text):
                yield rf"\clearpage\reporttitle{{{self.text(text)}}}{{}}"
            case doc.Heading(text, level):
                yield from [r"\clearpage"] * block.new_page
                yield rf"\{'sub' * (level - 1)}section*{{{self.text(text)}}}"
            case doc.Paragraph(text):
                yield self.text(text)
            case doc.Callout(text, tone):
                lead = rf"\textbf{{{self.text(block.lead)}}} " if block.lead else ""
                yield rf"\callout{{{tone}}}{{{lead}{self.text(text)}}}"
            case doc.Bullets(items):
                yield r"\begin{itemize}"
                yield from (rf"\item {self.text(item)}" for item in items)
                yield r"\end{itemize}"
            case doc.Facts():
                for label, value in block.items:
                    yield rf"\fact{{{self.text(label)}}}{{{self.text(value)}}}"
                yield r"\medskip"
            case doc.Code(text):
                yield r"\begin{code}"
                for line in lines_of(text):
                    spaced = re.sub("(?<![^ ]) ", r"\\ ", self.text(line, 80))
                    yield rf"\mbox{{}}{spaced}\par"
                yield r"\end{code}"
            case doc.Figure():
                yield rf"\reportfigure{{{self.job.attach(block, 'pdf')}}}{{{self.text(caption)}}}"
            case doc.Table():
                size, grids = page_grids(block, _EM)
                for part, grid in enumerate(grids):
                    yield from self._grid(grid, size, continued(caption, part))
                if block.note:
                    yield rf"\tablenote{{{self.text(block.note)}}}"

    def _grid(self, grid: CellGrid, size: float, caption: str) -> Iterator[str]:
        widths = [width - 0.7 * size for width in grid.points(size * _EM)]
        layout = "".join(
            f"{'R' if column.numeric else 'L'}{{{width:.1f}pt}}"
            for column, width in zip(grid.columns, widths, strict=True)
        )
        titles = (self.text(c.whole, w) for c, w in zip(grid.header, grid.widths, strict=True))
        header = " & ".join(titles)
        yield rf"\begingroup\fontsize{{{size}}}{{{1.2 * size:.1f}}}\selectfont"
        yield rf"\setlength{{\tabcolsep}}{{{0.35 * size:.2f}pt}}"
        yield rf"\begin{{longtable}}[l]{{{layout}}}"
        title = rf"\tablecaption{{{self.text(caption)}}}"
        yield rf"\multicolumn{{{len(widths)}}}{{@{{}}l}}{{{title}}} \\"
        yield rf"\toprule {header} \\ \midrule \endfirsthead"
        yield rf"\toprule {header} \\ \midrule \endhead"
        for row in grid.page_rows:
            cells = " & ".join(self._cell(grid, cell, at) for at, cell in enumerate(row))
            yield cells + (r" \\*" if grid.is_short or row is grid.page_rows[-1] else r" \\")
        yield r"\bottomrule\end{longtable}\endgroup"

    def _cell(self, grid: CellGrid, cell: Cell, at: int) -> str:
        text = self.text(cell.text, grid.room(cell, at))
        if cell.interval:
            gap = r"\par" if grid.stacked[at] else ""
            text += rf"{gap} \quiet{{{self.text(cell.interval)}}}"
        if cell.finding:
            text = rf"\finding{{{cell.finding}}}{{{text}}}"
        return rf"\leftskip={cell.margin}em\relax {text}" if cell.indent else text
