"""These tests check the Markdown output with a CommonMark parser."""

import pytest
from markdown_it import MarkdownIt

from schedaudit.api.findings import Fix, RejectedFix
from schedaudit.render.markdown import audit_markdown
from tests.render.helpers import COMMAND, culprit, finding, hostile_result, result, victim_of_cordon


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


def test_a_shared_cause_has_one_heading_its_victims_and_one_fix():
    markdown = audit_markdown(
        result(victim_of_cordon("a"), victim_of_cordon("b", verdict="Latent", triggers=["drain"]))
    )
    assert [line for line in markdown.splitlines() if line.startswith("###")] == [
        "### Root cause: c1 and c2 are cordoned"
    ]
    assert "- **Latent** `Deployment default/b` (repelled-label): Would be 2 pods short on a drain" in markdown
    assert [token.content for token in structure(markdown) if token.type == "fence"] == ["kubectl uncordon c1 c2\n"]


def test_a_cause_with_very_many_distinct_fixes_still_fits_a_comment():
    findings = [victim_of_cordon(f"v{n}", fixes=[Fix(summary=f"Change v{n}", patches=[])]) for n in range(2000)]
    markdown = audit_markdown(result(*findings))
    assert "### Root cause" in markdown
    assert "has the fixes of 1980 more findings" in markdown


def test_the_timeline_a_last_resort_and_rejected_fixes_are_shown():
    fields = {
        "timeline": ["a pod is created", "no node accepts it"],
        "fixes": [Fix(summary="Lower it", patches=[], last_resort=True)],
        "rejected_fixes": [RejectedFix(summary="Drop the label", reason="db needs it")],
    }
    markdown = audit_markdown(result(finding(**fields)))
    assert "1. a pod is created\n2. no node accepts it" in markdown
    assert "**Fix 1 (last resort):** Lower it\n\n- Rejected fix: Drop the label, because db needs it" in markdown


@pytest.mark.parametrize("victims", [1, 2])
def test_users_text_adds_no_markup(victims):
    tokens = structure(audit_markdown(hostile_result(victims)))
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
