"""These tests use the HTML report as a reader would: by its address, its links and the keyboard."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import schedaudit
from schedaudit.api.findings import CheckResult, Fix, finding_id
from tests.docs.manual import ROOT
from tests.render.helpers import culprit, finding, hostile_result, ref, result, victim_of_cordon
from tests.sources.helpers import INCIDENT

LATENT = {"verdict": "Latent", "triggers": ["rollout"]}
THREE = result(finding("a"), finding("b", victim=ref("b", "shop"), **LATENT), finding("c", **LATENT))


def fragment(page):
    return "#" + page.evaluate("location.hash").removeprefix("#")


def expect_state(page, opened, rows):
    expect(page.locator("h2")).to_contain_text(opened)
    expect(page.locator(".row b")).to_have_text(rows)


def test_the_address_holds_the_open_finding_and_the_filters(show):
    page = show(THREE)
    page.click(".chip.Latent")
    page.select_option("#trigger", "rollout")
    page.fill("#search", "shop/b platform")
    page = show(THREE, fragment(page))
    expect_state(page, "shop/b", ["shop/b"])
    expect(page.locator("#search")).to_have_value("shop/b platform")
    expect(page.locator("#trigger")).to_have_value("rollout")
    expect(page.locator('.chip[aria-pressed="true"]')).to_have_text("2 Latent")


def test_back_undoes_one_step_and_a_typed_search_is_one(show):
    page = show(THREE)
    assert fragment(page) == "#id-a"
    page.click(".chip.Latent")
    page.click("#row-id-c")
    page.locator("#search").press_sequentially("shop/")
    expect_state(page, "shop/b", ["shop/b"])
    page.go_back()
    expect_state(page, "default/c", ["shop/b", "default/c"])
    expect(page.locator("#search")).to_have_value("")
    page.go_back()
    expect_state(page, "shop/b", ["shop/b", "default/c"])
    page.go_back()
    expect_state(page, "default/a", ["default/a", "shop/b", "default/c"])


def test_a_row_opens_again_after_a_filter_opened_another(show):
    page = show(THREE)
    page.click("#row-id-c")
    page.fill("#search", "shop/b")
    expect(page.locator("h2")).to_contain_text("shop/b")
    page.get_by_role("button", name="Clear filters").click()
    page.click("#row-id-c")
    expect(page.locator("h2")).to_contain_text("default/c")


@pytest.mark.parametrize(
    ("outcome", "link", "what"),
    [
        (THREE, "#id-z", "finding"),
        (THREE, "#cause-z", "cause"),
        (THREE, "#%E4%B8", "finding"),
        (result(), "#id-a", "finding"),
    ],
)
def test_a_link_to_something_that_is_gone_says_so(show, outcome, link, what):
    page = show(outcome, link)
    expect(page.locator("#detail")).to_contain_text(f"The {what} that this link points to is not in this report")
    expect(page.locator("h2, [aria-current]")).to_have_count(0)


def test_a_link_outlasts_a_change_of_rule_or_of_victims(show):
    link = fragment(show(result(victim_of_cordon("a"), victim_of_cordon("b"))))
    later = result(finding("other"), victim_of_cordon("b", symptom_rules=["self-repulsion"], **LATENT))
    for each in (link, "#" + finding_id(ref("b").ref, "self-repulsion")):
        expect(show(later, each).locator("h2")).to_contain_text("default/b")


def test_a_chip_shows_only_its_verdict_and_chips_add_up(show):
    page = show(THREE)
    page.click(".chip.Blocking")
    expect(page.locator(".row b")).to_have_text(["default/a"])
    page.click(".chip.Latent")
    expect(page.locator(".row b")).to_have_count(3)
    page.click(".chip.Blocking")
    expect_state(page, "shop/b", ["shop/b", "default/c"])


def test_the_list_leads_with_root_causes(show):
    page = show(result(finding("alone"), victim_of_cordon("a"), victim_of_cordon("b")))
    expect(page.locator(".row strong, .row b")).to_have_text(
        [
            "c1 and c2 are cordoned",
            "default/a",
            "default/b",
            "gateway and billing repel app=platform-core",
            "default/alone",
        ]
    )


def test_a_check_tells_apart_what_it_adds_worsens_fixes_and_leaves(show):
    findings = [finding("a", change="added"), finding("w", change="worsened")]
    page = show(
        CheckResult(findings=findings, mended=[finding("f", fixes=[])], remaining=[finding("r", fixes=[])], judged=4)
    )
    expect(page.locator(".part")).to_contain_text(["Added or made worse", "Fixed by the change", "There before"])
    expect(page.locator(".row .change")).to_have_text(["added", "made worse", "fixed", "there before"])
    for chip, name, words in (
        ("worsened", "w", "makes it worse"),
        ("fixed", "f", "fixes this"),
        ("before", "r", "neither"),
    ):
        page.click(f".chip.{chip}")
        expect_state(page, f"default/{name}", [f"default/{name}"])
        expect(page.locator(".about-change")).to_contain_text(words)
        expect(page.get_by_text("No fix was verified")).to_have_count(0)
        page.click(f".chip.{chip}")


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("audit -f examples/cluster.json -n default", {"Files": "examples/cluster.json", "Namespaces": "default"}),
        ("check examples/one-per-node.yaml --nodes 3", {"Change": "examples/one-per-node.yaml", "Namespaces": "all"}),
        ("simulate --remove small-1 -f examples/cluster.json", {"Files": "examples/cluster.json"}),
    ],
)
def test_the_page_says_what_it_covers(show, words, shown):
    command = [Path(sys.executable).with_name("schedaudit"), *words.split(), "-o", "html", "--no-fixes"]
    page = show(subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout)
    covered = dict(zip(*(page.locator(f"#provenance {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True))
    assert covered.items() >= shown.items() and covered["Page made"].endswith(" UTC")


def test_every_command_has_a_block_and_a_copy_button(show):
    steps = ["To see its events, run: kubectl describe node c1", "Power it off. Only then run: kubectl delete node c1"]
    fix = Fix(
        summary="Repair c1",
        patches=[],
        manual_steps=steps,
        commands=["kubectl delete node c1"],
        quoted_commands=["kubectl describe node c1"],
    )
    advice = {"advice": ["Or run: kubectl get pods"], "quoted_commands": ["kubectl get pods"]}
    page = show(result(victim_of_cordon("a", fixes=[fix], **advice), victim_of_cordon("b", fixes=[fix], **advice)))
    commands = ["kubectl describe node c1", "kubectl delete node c1", "kubectl get pods"]
    for row in ("#row-cause-cordon", "#row-id-a"):
        page.click(row)
        expect(page.locator(row)).to_have_attribute("aria-current", "true")
        expect(page.locator(".command code")).to_have_text(commands)
        assert page.locator("#detail").inner_text().count("kubectl") == 3
    page.get_by_text("Copy command").first.click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == commands[0]


def test_a_culprit_leads_to_its_nodes_and_a_node_to_its_culprits(show):
    snapshot = schedaudit.load(INCIDENT)
    held = sorted(pod.node for pod in snapshot.all("Pod") if pod.name.startswith("gateway") and pod.node)
    page = show(schedaudit.audit(snapshot))
    page.get_by_role("link", name="Deployment default/gateway").last.click()
    expect(page.locator("h2")).to_have_text("Deployment default/gateway")
    card = page.locator(".card", has_text="default/user-service")
    assert sorted(card.locator(".excluded a").all_text_contents()) == held
    card.get_by_role("link", name=held[0], exact=True).click()
    expect(page.locator("h2")).to_have_text(f"Node {held[0]}")
    page.reload()
    expect(card.locator("li a")).to_have_text(["Deployment default/gateway"])


def test_hidden_culprits_are_not_taken_for_one(show):
    hidden = [culprit("(hidden)", namespace="(hidden)", nodes=1, node_names=[name]) for name in ("n1", "n2")]
    page = show(result(finding(culprits=hidden)))
    page.locator(".box.culprit b a").last.click()
    expect(page.locator(".excluded a")).to_have_text(["n2"])


def test_a_link_to_a_hostile_name_opens_it(show):
    page = show(hostile_result())
    page.click(".box.culprit b a")
    expect(page.locator(".card")).to_have_count(1)
    page.reload()
    expect(page.locator("h2")).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)


def test_the_keyboard_reaches_the_details_in_one_step(show):
    page = show(result(*(finding(f"v{n}x") for n in range(150))))
    page.focus("#trigger")
    page.keyboard.press("Tab")
    expect(page.locator("#row-id-v0x")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator("h2")).to_contain_text("v1x")
    for key, focused in (("Tab", "#detail"), ("Escape", "#row-id-v1x"), ("Enter", "#detail"), ("/", "#search")):
        page.keyboard.press(key)
        expect(page.locator(focused)).to_be_focused()


def test_on_a_phone_nothing_overflows_and_a_tap_reveals_the_finding(show):
    page = show(schedaudit.audit(schedaudit.load(INCIDENT)))
    page.set_viewport_size({"width": 375, "height": 667})
    page.locator(".row.under-cause").first.click()
    expect(page.locator("h2")).to_contain_text("user-service")
    expect(page.locator("h2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
