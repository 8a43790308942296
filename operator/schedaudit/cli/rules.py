"""`schedaudit rules`."""

from enum import StrEnum
from typing import Annotated

import typer

from schedaudit.cli import options, output
from schedaudit.errors import SourceError


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def rules(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RULE]...", help="The rules to describe.")] = None,
    form: Annotated[Format, options.OUTPUT] = Format.TEXT,
) -> None:
    """List the rules, or describe some."""
    from schedaudit.render.rules import rules_json, rules_markdown, rules_table, rules_text
    from schedaudit.rules import RULES

    if unknown := [name for name in names or () if name not in RULES]:
        raise SourceError(f"there is no rule {unknown[0]!r}; choose from {', '.join(RULES)}")
    if form is Format.TEXT:
        output.emit(rules_text(names, output.screen()) if names else rules_table(output.screen()))
    else:
        output.emit((rules_json if form is Format.JSON else rules_markdown)(names or list(RULES)))
