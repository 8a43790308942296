"""This module renders the catalogue of rules for the terminal and for docs/rules.md."""

import json
import textwrap
from collections.abc import Sequence

from schedaudit.render.terminal import Screen
from schedaudit.rules import RULES

_INTRODUCTION = """\
# Rules

<!-- Written by `schedaudit rules -o markdown`. Change the rule, not this page. -->

A finding is reported under one rule, which names its cause. `schedaudit rules NAME` prints the same in a terminal.
A [policy](policy.md) chooses rules, and waives findings, by these names."""
_HEADINGS = {"finds": "Cause", "hurts": "Impact", "example": "Example", "wayOut": "Remediation"}


def rule_to_wire(name: str) -> dict[str, str]:
    rule = RULES[name]
    texts = {"title": rule.title, "finds": rule.description, "hurts": rule.impact, "example": rule.example}
    return {"name": name, **texts, "wayOut": rule.remediation}


def rules_table(screen: Screen) -> str:
    screen.table(["Rule", "Title"], [[name, rule.title] for name, rule in RULES.items()], numbers=False)
    return screen.text()


def rules_text(names: Sequence[str], screen: Screen) -> str:
    for name in names:
        screen.line((name, "bold"), (RULES[name].title, ""))
        for field, heading in _HEADINGS.items():
            screen.blank_line()
            screen.line((heading, "bold"), indent=2)
            screen.paragraph(rule_to_wire(name)[field], 4)
        screen.blank_line()
    return screen.text()


def rules_json(names: Sequence[str]) -> str:
    return json.dumps({"rules": [rule_to_wire(name) for name in names]}, indent=2) + "\n"


def rules_markdown(names: Sequence[str]) -> str:
    index = ["| Rule | Title |", "|---|---|", *(f"| [`{name}`](#{name}) | {RULES[name].title} |" for name in names)]
    blocks = [_INTRODUCTION, "\n".join(index)]
    for name in names:
        blocks.append(f"## {name}")
        for field, heading in _HEADINGS.items():
            text = f"**{heading}.** {rule_to_wire(name)[field]}"
            blocks.append(textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False))
    return "\n\n".join(blocks) + "\n"
