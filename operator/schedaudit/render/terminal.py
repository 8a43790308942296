"""This module lays out lines for a terminal or a pipe."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from schedaudit.text import printable, printable_lines

Span = tuple[str, str]
"""A span is a text and its Rich style."""


@dataclass
class Screen:
    """It collects lines of output. All text is made printable, and none is read as markup."""

    width: int | None = None
    """Paragraphs wrap at this width. In a pipe it is None, so that grep finds whole sentences."""
    color: bool = False
    _lines: list[str] = field(default_factory=list)

    def line(self, *spans: Span, indent: int = 0) -> None:
        text = "  ".join(self._styled(printable(text), style) for text, style in spans if text)
        self._lines.append(" " * indent + text.rstrip(" "))

    def paragraph(
        self, text: str | None, indent: int = 0, style: str = "", prefix: str = "", *, wrap: bool = True
    ) -> None:
        """Add text, if there is any, after `prefix`. Turn `wrap` off for text that may hold a command."""
        if not text:
            return
        text, margin = printable(text), indent + len(prefix)
        lines = [text]
        if self.width and wrap:  # Half of a wrapped command, once pasted, may delete more than the whole.
            width = max(self.width - margin, 30)
            lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or lines
        self._lines.append(" " * indent + self._styled(printable(prefix), "bold") + self._styled(lines[0], style))
        self._lines += [" " * margin + self._styled(line, style) for line in lines[1:]]

    def code(self, text: str, indent: int = 0) -> None:
        """Add lines without wrapping them, so that they can be pasted."""
        self._lines += [" " * indent + self._styled(line, "cyan") for line in printable_lines(text)]

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], indent: int = 0, *, numbers: bool) -> None:
        """Add a table. With `numbers`, every column but the first is aligned to the right."""
        cells = [[printable(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for index, row in enumerate(cells):
            padded = (
                cell.rjust(width) if numbers and column else cell.ljust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            self.line(("  ".join(padded).rstrip(), "" if index else "bold"), indent=indent)

    def blank_line(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def text(self) -> str:
        return "\n".join(self._lines).rstrip("\n") + "\n"

    def _styled(self, text: str, style: str) -> str:
        if not (self.color and style):
            return text
        from rich.style import Style  # Pipes, and so CI, need not wait for Rich to load.

        return Style.parse(style).render(text)
