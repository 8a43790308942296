"""This module writes fixes as text, with commands that are ready to paste."""

from schedaudit.api.findings import Fix
from schedaudit.render import phrases
from schedaudit.render.phrases import name_of
from schedaudit.render.terminal import Screen


class FixWriter:
    """The writer prints each set of patches only once, and afterwards refers to the fix that has them."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._printed: dict[frozenset[str], str] = {}

    def summary(self, fix: Fix, title: str) -> None:
        style = "yellow" if fix.last_resort else "green"
        self._screen.paragraph(fix.summary, 2, style, prefix=f"{phrases.fix_title(fix, title)}: ")

    def details(self, fix: Fix, reference: str, *, snippets: bool = True) -> None:
        """Write what to do. A later fix with the same patches points here with the words in `reference`."""
        screen = self._screen
        for caveat in phrases.caveats(fix):
            screen.paragraph(caveat, 4)
        key = frozenset(patch.model_dump_json() for patch in fix.patches)
        if key and key in self._printed:
            screen.paragraph(f"The patches are the same as in {self._printed[key]}, above.", 4)
        else:
            self._printed[key] = reference
            self._patches(fix, snippets)
        for text, commands in phrases.instructions(fix):
            screen.paragraph(text, 4, wrap=False)
            for command in commands:
                screen.code(command, 6)

    def _patches(self, fix: Fix, snippets: bool) -> None:
        in_source = [patch for patch in fix.patches if patch.snippet and (snippets or not patch.command)]
        for patch in in_source:
            self._screen.paragraph(f"In the source of {name_of(patch)}:", 4)
            self._screen.code(patch.snippet, 6)
        if commands := [patch.command for patch in fix.patches if patch.command]:
            self._screen.paragraph("Or on the cluster:" if in_source and snippets else "On the cluster:", 4)
            self._screen.code("\n".join(commands), 6)
