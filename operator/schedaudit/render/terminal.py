"""Lays out lines for a terminal or a pipe."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from schedaudit.text import inert, inert_lines

Span = tuple[str, str]
"""Text and its Rich style."""


@dataclass
class Screen:
    """Collects lines. All text passes through `inert`, and none is read as markup."""

    width: int | None = None
    """Where prose wraps. In a pipe it does not, so that grep finds whole sentences."""
    color: bool = False
    _lines: list[str] = field(default_factory=list)

    def line(self, *spans: Span, indent: int = 0) -> None:
        text = "  ".join(self._styled(inert(text), style) for text, style in spans if text)
        self._lines.append(" " * indent + text)

    def prose(self, text: str, indent: int = 0, style: str = "", lead: str = "") -> None:
        """A paragraph, which hangs from `lead`."""
        sentence, _, command = text.partition(": kubectl ")
        if command and self.width:  # Half of a wrapped command, once pasted, may do more than the whole.
            self.prose(f"{sentence}:", indent, style, lead)
            self.code(f"kubectl {command}", indent + len(lead) + 2)
            return
        text, margin = inert(text), indent + len(lead)
        lines = [text]
        if self.width:
            width = max(self.width - margin, 30)
            lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or lines
        self._lines.append(" " * indent + self._styled(inert(lead), "bold") + self._styled(lines[0], style))
        self._lines += [" " * margin + self._styled(line, style) for line in lines[1:]]

    def code(self, text: str, indent: int = 0) -> None:
        """Never wrapped, so that it can be pasted."""
        self._lines += [" " * indent + self._styled(line, "cyan") for line in inert_lines(text)]

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], indent: int = 0, *, numbers: bool) -> None:
        """With `numbers`, every column but the first is aligned to the right."""
        cells = [[inert(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for index, row in enumerate(cells):
            padded = (
                cell.rjust(width) if numbers and column else cell.ljust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            self.line(("  ".join(padded).rstrip(), "" if index else "bold"), indent=indent)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def text(self) -> str:
        return "\n".join(self._lines).rstrip("\n") + "\n"

    def _styled(self, text: str, style: str) -> str:
        if not (self.color and style):
            return text
        from rich.style import Style  # Pipes, and so CI, need not wait for Rich to load.

        return Style.parse(style).render(text)
