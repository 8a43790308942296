"""These helpers extract the code blocks of the README and the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [text for language, text in FENCED.findall(page.read_text()) if language in languages]


def commands(page):
    """Return each command with its shown output, which a `console` block gives after `$ command`."""
    found = []
    for text in blocks(page, "sh"):
        found += [(line, "") for line in text.replace("\\\n", " ").splitlines()]
    for text in blocks(page, "console"):
        for session in re.split(r"^\$ ", text.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
            command, _, shown = session.partition("\n")
            found.append((command, shown))
    return found


def shows(shown, printed):
    """Return whether the output holds every part of what is shown between ellipses. Spacing is ignored."""
    squeezed = " ".join(printed.split())
    return all(" ".join(part.split()) in squeezed for part in re.split(r"\.\.\.|…", shown))


def name_of(page):
    return str(page.relative_to(ROOT))
