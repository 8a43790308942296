"""These tests open the HTML report in headless Chromium."""

from playwright.sync_api import expect

import schedaudit
from schedaudit.api.findings import Fix, RefusingNodes, RejectedFix, Skipped, Waived
from tests.builders import nodes
from tests.render.helpers import COMMAND, culprit, finding, hostile_result, ref, result, victim_of_cordon
from tests.scenario.helpers import one_per_node, played, protected, replace
from tests.sources.helpers import INCIDENT

SNAPSHOT = schedaudit.load(INCIDENT)


def test_the_incident_is_drawn_with_its_nodes_and_its_fix(show):
    page = show(schedaudit.audit(SNAPSHOT))
    expect(page.locator("#scope-summary")).to_contain_text("judged 4 of 4 workloads")
    expect(page.locator("h2")).to_contain_text("app=platform-core")
    page.get_by_role("link", name="Deployment default/user-service").click()
    expect(page.locator(".box.victim b")).to_have_text("default/user-service")
    expect(page.locator(".box.label").first).to_have_text("app=platform-core")
    expect(page.locator(".box.term").first).to_contain_text("podAntiAffinity")
    culprits = page.locator(".box.culprit b").all_text_contents()
    assert sorted(culprits) == ["default/billing", "default/gateway", "default/ledger"]
    expect(page.locator(".squares .square")).to_have_count(12)
    expect(page.locator(".squares .why0")).to_have_count(10)
    expect(page.locator(".diff del").first).to_contain_text("app: platform-core")


def test_search_and_filters_narrow_the_list(show):
    page = show(
        result(
            finding("a"),
            finding("b", verdict="Latent", triggers=["rollout"], victim=ref("b", "shop"), culprits=[culprit("ledger")]),
            finding("c", rule="other", waived=Waived(reason="known")),
        )
    )
    rows = page.locator(".row b")
    page.fill("#search", "LEDGER platform")
    expect(rows).to_have_text(["shop/b"])
    expect(page.locator("h2")).to_contain_text("shop/b")
    page.fill("#search", "")
    for facet, value, name in (
        ("namespace", "shop", "shop/b"),
        ("rule", "other", "default/c"),
        ("trigger", "rollout", "shop/b"),
    ):
        page.select_option(f"#{facet}", value)
        expect(rows).to_have_text([name])
        page.select_option(f"#{facet}", "")
    page.click(".chip.Blocking")
    expect(rows).to_have_text(["default/a"])
    page.fill("#search", "nothing-like-it")
    expect(page.locator("#detail")).to_have_text("No finding matches the filters.")


def test_the_url_and_the_keys_select_a_finding_and_its_command_is_copied(show):
    page = show(result(finding("a"), finding("b")), "#id-b")
    expect(page.locator("h2")).to_contain_text("default/b")
    page.keyboard.press("k")
    expect(page.locator("h2")).to_contain_text("default/a")
    page.get_by_text("Copy command").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == COMMAND


def test_a_shared_cause_opens_first_and_links_to_its_victims(show):
    shed = Fix(summary="Lower it", patches=[], last_resort=True)
    rejected = [RejectedFix(summary="Drop the label", reason="db needs it")]
    latent = {
        "verdict": "Latent",
        "triggers": ["rollout"],
        "timeline": ["a pod is created"],
        "rejected_fixes": rejected,
    }
    page = show(
        result(
            finding("alone"),
            victim_of_cordon("a"),
            victim_of_cordon("b"),
            victim_of_cordon("c", fixes=[shed], **latent),
        )
    )
    expect(page.locator("h2")).to_have_text("c1 and c2 are cordoned")
    expect(page.locator(".row.cause")).to_contain_text("3 victims: 2 Blocking, 1 Latent")
    expect(page.locator(".command code")).to_have_text(["kubectl uncordon c1 c2"])
    expect(page.locator(".fix summary").last).to_contain_text("last resort")
    page.get_by_role("link", name="Deployment default/c").click()
    expect(page.locator(".timeline li")).to_have_text(["a pod is created"])
    expect(page.locator(".box.culprit b")).to_have_text(["c1, c2", "default/c"])
    expect(page.locator("blockquote small")).to_have_text(["The model predicts"])
    expect(page.get_by_text("Drop the label, because db needs it")).to_be_visible()


def test_a_shared_causes_text_stays_text(show):
    page = show(hostile_result(victims=2))
    expect(page.locator("h2")).to_contain_text(r"\u202e</script><img src=x onerror=alert(1)>")
    expect(page.locator("img")).to_have_count(0)


def test_thousands_of_findings_and_nodes_make_a_small_document(show):
    nodes = [RefusingNodes(reason="full", count=4999), RefusingNodes(reason="fits", count=1)]
    page = show(result(*(finding(f"v{n}x", nodes=nodes) for n in range(3000))))
    expect(page.locator("#matches")).to_have_text("3,000 of 3,000 findings")
    expect(page.locator(".squares .fits")).to_have_count(1)
    assert page.locator("body *").count() < 2000
    page.click("#more")
    expect(page.locator(".row")).to_have_count(200)
    page.fill("#search", "v2999x")
    expect(page.locator(".row b")).to_have_text(["default/v2999x"])


def test_users_text_stays_text(show):
    page = show(hostile_result())
    expect(page.locator(".box.culprit b")).to_contain_text(r"\u202e</script><img src=x onerror=alert(1)>")
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)


def test_with_no_findings_what_was_skipped_is_in_view(show):
    page = show(result(judged=3, skipped=[Skipped(subject=ref("batch"), reason="unknown scheduler")]))
    expect(page.locator("#detail")).to_have_text("No findings in what could be judged.")
    expect(page.get_by_text("unknown scheduler: Deployment default/batch")).to_be_visible()


def test_a_scenario_opens_at_its_stop_and_can_be_stepped_through(show):
    page = show(
        played(
            [nodes(3, zones="ab"), one_per_node("n1", name="<b>api"), protected("n2")],
            replace(order="name", cordon="all"),
        )
    )
    expect(page.locator(".outcome")).to_contain_text("Fails at node 2 of 3")
    expect(page.locator(".stage .stop b")).to_have_text("n2")
    expect(page.locator(".stage .gone b")).to_have_text(["n1"])
    expect(page.locator(".stage .new b")).to_have_text(["n1-new", "n2-new"])
    for _ in range(3):
        page.get_by_role("button", name="Back").click()
    expect(page.locator(".happenings li")).to_have_text(["default/<b>api: n1 → n1-new"])
    expect(page.locator(".stage .new b")).to_have_text(["n1-new"])
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".stop-note")).to_be_visible()
    expect(page.locator("h2")).to_contain_text("default/web")
