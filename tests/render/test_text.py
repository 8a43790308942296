"""These tests check the text output of an audit."""

import re

import pytest

from schedaudit.api.findings import CheckResult, FewestNodes, Fix, RejectedFix, Skipped, StalledRollout, Waived
from schedaudit.render.grouping import group_by_cause
from schedaudit.render.markdown import audit_markdown
from schedaudit.render.phrases import closing_lines, shortage
from schedaudit.render.terminal import Screen
from schedaudit.render.text import audit_text
from tests.render.helpers import (
    COMMAND,
    TERM,
    UNCORDON,
    culprit,
    finding,
    fix,
    hostile_result,
    node_culprits,
    ref,
    result,
    victim_of_cordon,
)

STALLED = StalledRollout(updated=0, wanted=3, old_serving=3)


def test_a_finding_shows_its_culprits_nodes_and_fixes():
    assert audit_text(result(finding(fixes=[fix(managed_by="Helm"), fix("Narrow the selector")])), Screen()) == (
        f"""\
Blocking  Deployment default/user-service  repelled-label  deploy/user service.yaml:3
  gateway and billing repel app=platform-core, which user-service carries
  Is 2 pods short now.

  Culprits
    Deployment default/gateway repels app=platform-core per node (blocks 3 nodes)
    Deployment default/billing repels app=platform-core per node (blocks 3 nodes)
      each at {TERM}
  Nodes
    6  repelled (a, b, c, d and 2 more)
    2  Insufficient cpu (f and g)
       needs 1500m, 1 left
  The model predicts: 0/8 nodes are available: 2 Insufficient cpu.

  Fix 1: Drop the label app
    Trade-off: its pods may share a node with gateway
    Managed by Helm: a live patch will be reverted, so change the source.
    In the source of Deployment default/user-service:
      spec:
        template:
          metadata:
            labels:
              app: null
    Or on the cluster:
      {COMMAND}

  Fix 2: Narrow the selector
  --verbose shows every fix in full.

Findings: 1 Blocking.
schedaudit judged 4 of 4 workloads on 8 nodes.
"""
    )


def test_a_narrow_terminal_wraps_prose_but_never_a_command():
    lines = audit_text(result(finding()), Screen(width=50)).splitlines()
    assert f"      {COMMAND}" in lines
    assert "  gateway and billing repel app=platform-core," in lines


def test_a_command_in_a_sentence_is_not_wrapped_either():
    command = "kubectl delete pods --selector=name=gateway --field-selector=spec.nodeName="
    text = audit_text(result(finding(advice=[f"This saves the wait: {command}"])), Screen(width=50))
    assert f"  Advice: This saves the wait: {command}" in text.splitlines()


def test_patches_that_fix_two_victims_are_printed_once():
    text = audit_text(result(finding("a"), finding("b")), Screen())
    assert text.count(COMMAND) == 1
    assert "The patches are the same as in fix 1 of Deployment default/a, above." in text


def test_a_shared_cause_is_printed_once_with_all_its_victims():
    text = audit_text(result(*(victim_of_cordon(f"victim-{n}") for n in range(500))), Screen())
    assert (text.count("Culprits"), text.count("kubectl uncordon")) == (1, 1)
    assert "500 victims: 500 Blocking" in text
    assert set(re.findall(r"Blocking +Deployment default/victim-(\d+)", text)) == {str(n) for n in range(500)}
    assert len(text.splitlines()) < 50


def test_a_shared_cause_leads_and_shows_each_distinct_first_fix():
    shed = Fix(summary="Lower cache's replicas", patches=[], last_resort=True)
    findings = [
        finding("alone", missing_pods=9, waived=Waived(reason="known")),
        victim_of_cordon("cache", fixes=[shed], advice=["Add a node."]),
        victim_of_cordon("web", rule="other"),
        victim_of_cordon("db", verdict="Latent", triggers=["rollout"]),
        victim_of_cordon("queue", verdict="Latent", triggers=["restart"], fixes=[]),
    ]
    assert audit_text(result(*findings), Screen()).startswith(
        """\
Root cause: c1 and c2 are cordoned
  4 victims: 2 Blocking, 2 Latent  repelled-label, other
    Blocking  Deployment default/cache  Is 2 pods short now  repelled-label
    Blocking  Deployment default/web    Is 2 pods short now  other
    Latent    Deployment default/db     Would be 2 pods short on a rollout  repelled-label
    Latent    Deployment default/queue  Would be 2 pods short on a restart  repelled-label

  Culprits
    Each of the nodes c1 and c2 is cordoned
      at spec.unschedulable
  The model predicts: 0/8 nodes are available: 2 Insufficient cpu.

  Fix: Uncordon c1 and c2
    Verified for Deployment default/web and Deployment default/db.
    Run:
      kubectl uncordon c1 c2

  Fix (last resort): Lower cache's replicas
    Verified for Deployment default/cache.

  No fix was verified for Deployment default/queue.
  Advice for Deployment default/cache: Add a node.
"""
    )


def test_a_fix_that_differs_only_in_its_words_is_shown_once_with_all_of_them():
    noted = UNCORDON.model_copy(
        update={
            "summary": "Uncordon c2 and c1",
            "gives_up": "b stays short on a rollout.",
            "manual_steps": ["Delete b-0."],
        }
    )
    text = audit_text(result(victim_of_cordon("a"), victim_of_cordon("b", fixes=[noted])), Screen())
    assert text.count("Uncordon") == 1
    assert "    Trade-off for Deployment default/b: b stays short on a rollout.\n" in text
    assert "    Manual step for Deployment default/b: Delete b-0.\n" in text


def test_a_victims_trade_off_leaves_out_the_sentences_that_the_fix_already_shows():
    costs = {"a": "It costs. a is short.", "b": "It costs. b is short.", "c": "It costs."}
    findings = [victim_of_cordon(n, fixes=[UNCORDON.model_copy(update={"gives_up": c})]) for n, c in costs.items()]
    assert [line.strip() for line in audit_text(result(*findings), Screen()).splitlines() if "Trade-off" in line] == [
        "Trade-off: It costs. a is short.",
        "Trade-off for Deployment default/b: b is short.",
    ]


def test_a_shared_cause_names_the_nodes_of_all_its_victims():
    findings = victim_of_cordon("a"), victim_of_cordon("b", culprits=node_culprits("c2", "c3"), more_culprits=5)
    text = audit_text(result(*findings), Screen())
    assert "Each of the nodes c1, c2 and c3 is cordoned\n      at spec.unschedulable\n    and 4 more culprits\n" in text


def test_the_cause_with_most_victims_of_the_worst_verdict_comes_first():
    latent = [finding(f"v{n}", verdict="Latent", triggers=["rollout"], cause_id="latent") for n in range(3)]
    groups = group_by_cause([finding(missing_pods=9), victim_of_cordon("a"), victim_of_cordon("b"), *latent])
    assert [group.worst.cause_id for group in groups] == ["cordon", "cause-of-user-service", "latent"]


def test_waived_and_potential_findings_are_not_counted_among_the_victims_of_an_outage():
    potential, waived = victim_of_cordon("p", verdict="Potential"), victim_of_cordon("w", waived=Waived(reason="known"))
    text = audit_text(result(victim_of_cordon("a"), victim_of_cordon("b"), potential, waived), Screen())
    assert "2 victims: 2 Blocking  repelled-label\n" in text
    assert "\nPotential  Deployment default/p" in text
    assert "\nBlocking  Deployment default/w" in text


def test_verbose_shows_every_victim_of_a_shared_cause_in_full():
    text = audit_text(result(victim_of_cordon("a"), victim_of_cordon("b")), Screen(), verbose=True)
    assert (text.count("Root cause"), text.count("allows one pod per node"), text.count("The model predicts")) == (
        1,
        2,
        2,
    )


@pytest.mark.parametrize(
    ("step", "shown"),
    [("Afterwards, run: {}", "Afterwards, run:"), ("Run {} and wait.", "Run the command below and wait.")],
)
def test_a_command_that_a_manual_step_quotes_is_printed_once_on_a_line_of_its_own(step, shown):
    command = "kubectl delete pod/web-0"
    quoting = Fix(summary="Delete web-0", patches=[], commands=[command], manual_steps=[step.format(command)])
    text = audit_text(result(finding(fixes=[quoting])), Screen())
    assert f"    Manual step: {shown}\n      {command}\n" in text
    assert text.count(command) == 1


def test_fixes_without_patches_are_not_taken_for_one_another():
    repair = Fix(summary="Bring the zone back", patches=[], manual_steps=["Ask the provider."])
    text = audit_text(result(finding("a", fixes=[UNCORDON]), finding("b", fixes=[repair])), Screen())
    assert "  Fix 1: Bring the zone back\n    Manual step: Ask the provider.\n" in text


def test_the_timeline_a_last_resort_and_rejected_fixes_are_shown():
    fields = {
        "timeline": ["the rollout creates a pod", "no node accepts it"],
        "fixes": [UNCORDON, Fix(summary="Lower the replicas", patches=[], last_resort=True)],
        "rejected_fixes": [RejectedFix(summary="Drop the label", reason="it would leave db short")],
    }
    text = audit_text(result(finding(**fields)), Screen())
    assert "  Timeline\n    1. the rollout creates a pod\n    2. no node accepts it\n" in text
    assert "  Fix 2 (last resort): Lower the replicas\n" in text
    assert "  Rejected fix: Drop the label, because it would leave db short\n" in text


@pytest.mark.parametrize(
    ("rule", "label"), [("repelled-label", "The model predicts"), ("unexplained-pending", "kube-scheduler reported")]
)
def test_only_a_recorded_message_is_attributed_to_the_scheduler(rule, label):
    outcome = result(finding(rule=rule))
    assert f"  {label}: 0/8 nodes" in audit_text(outcome, Screen())
    assert f"> {label}: 0/8 nodes" in audit_markdown(outcome)


@pytest.mark.parametrize(("verbose", "in_full"), [(False, 20), (True, 30)])
def test_victims_of_their_own_rules_are_separate_causes(verbose, in_full):
    findings = [finding(f"v{n}", culprits=[culprit(f"v{n}")]) for n in range(30)]
    text = audit_text(result(*findings), Screen(), verbose=verbose)
    assert (text.count("Blocking  Deployment"), text.count("Culprits")) == (30, in_full)


def test_a_finding_without_a_verified_fix_says_so():
    assert "No fix was verified." in audit_text(result(finding(fixes=[])), Screen())


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"certain": False}, "Is 2 pods short now (not certain)"),
        ({"stalled_rollout": STALLED}, "Its rollout is stuck at 0 of 3 updated; 3 old pods still serve"),
        (
            {"stalled_rollout": STALLED, "verdict": "Latent", "triggers": ["rollout", "drain"]},
            "Its next rollout would be stuck at 0 of 3 updated; 3 old pods still serve. It would be short on a drain",
        ),
        (
            {
                "stalled_rollout": StalledRollout(updated=1, wanted=2, old_serving=1),
                "verdict": "Latent",
                "certain": False,
                "triggers": ["drain"],
                "occasion": "a is drained",
            },
            "When a is drained, its rollout may be stuck at 1 of 2 updated; 1 old pod still serves",
        ),
        (
            {"verdict": "Latent", "triggers": ["restart", "rollout"]},
            "Would be 2 pods short on a restart, and short too on a rollout",
        ),
        (
            {"verdict": "Latent", "triggers": ["rollout", "drain"], "occasion": "it is rolled out"},
            "Would be 2 pods short when it is rolled out, and short too on a drain",
        ),
        (
            {
                "verdict": "Latent",
                "triggers": ["drain"],
                "certain": False,
                "missing_pods": 1,
                "occasion": "a is drained",
            },
            "May be 1 pod short when a is drained",
        ),
    ],
)
def test_the_shortage_states_its_trigger_and_certainty(fields, phrase):
    assert shortage(finding(**fields)) == phrase


@pytest.mark.parametrize(
    ("outcome", "summary"),
    [
        (result(), "No findings."),
        (result(warnings=["no PersistentVolumeClaims"]), "No findings in what could be judged."),
        (result(judged=3, skipped=[Skipped(subject=ref("a"), reason="r")]), "No findings in what could be judged."),
        (result(judged=0), "Nothing could be judged."),
        (result(finding(waived=Waived(reason="known")), finding(verdict="Latent")), "Findings: 1 Latent, 1 waived."),
        (CheckResult(), "The change adds no finding."),
    ],
)
def test_no_findings_is_unqualified_only_if_everything_was_judged(outcome, summary):
    assert closing_lines(outcome)[0] == summary


def test_a_check_lists_resolved_findings_and_the_fewest_nodes():
    text = audit_text(CheckResult(mended=[finding()], fewest_nodes=FewestNodes(to_run=3, to_roll_out=4)), Screen())
    assert "Resolved  Deployment default/user-service  repelled-label, was Blocking" in text
    assert "Fewest nodes to run: 3; to roll out: 4." in text


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize(("victims", "verbose"), [(1, True), (2, False)])
def test_control_characters_in_users_text_are_escaped(color, victims, verbose):
    text = audit_text(hostile_result(victims), Screen(color=color), verbose=verbose)
    uncolored = re.sub(r"\x1b\[[\d;]+m", "", text)
    assert (text != uncolored) == color
    assert all(character.isprintable() or character == "\n" for character in uncolored)
    assert r"[red]\x1b[2J\u202e</script>" in text
