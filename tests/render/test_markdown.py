"""These tests check the Markdown output with a CommonMark parser."""

from markdown_it import MarkdownIt

from schedaudit.render.markdown import audit_markdown
from tests.render.helpers import COMMAND, culprit, finding, hostile_result, result


def structure(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [part for token in tokens for part in (token, *(token.children or ()))]


def test_a_comment_holds_the_finding_and_its_fix():
    markdown = audit_markdown(result(finding()))
    assert "### Blocking: `Deployment default/user-service` (repelled-label)" in markdown
    assert "judged 4 of 4 workloads" in markdown
    assert [(token.info, token.content.strip()) for token in structure(markdown) if token.type == "fence"] == [
        ("yaml", finding().fixes[0].patches[0].snippet.strip()),
        ("sh", COMMAND),
    ]


def test_users_text_adds_no_markup():
    tokens = structure(audit_markdown(hostile_result()))
    assert not {token.type for token in tokens} & {"link_open", "em_open", "html_inline", "image"}
    assert [token.content.strip() for token in tokens if token.type == "html_block"] == [
        "<details open><summary>The change</summary>",
        "</details>",
    ]
    assert [token.tag for token in tokens if token.type == "heading_open"] == ["h2", "h3", "h3", "h3"]
    prose = "".join(token.content for token in tokens if token.type == "text")
    assert "<img src=x onerror=alert(1)> ``` *a* [b](http://example.com)" in prose
    assert "@c" not in prose


def test_a_long_result_fits_a_comment_and_says_what_is_left_out():
    findings = [finding(f"v{n}", culprits=[culprit(f"v{n}")]) for n in range(1000)]
    markdown = audit_markdown(result(*findings, warnings=["partial"]))
    assert len(markdown) < 65_536
    assert f"{1000 - markdown.count('### Blocking')} more findings would not fit" in markdown
    assert markdown.endswith("- partial\n")
