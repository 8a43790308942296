"""On the recorded incidents, each culprit names the nodes that it excludes, and each quoted command is marked."""

import pytest

import schedaudit
from schedaudit.cluster.node import Node
from schedaudit.render.phrases import instruction, instructions
from tests.docs.manual import ROOT

CASES = sorted((ROOT / "testbed" / "recordings" / "cases").glob("*/cluster.yaml"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_names_agree_with_counts_and_no_command_is_left_in_prose(path):
    snapshot = schedaudit.load(path)
    for finding in schedaudit.audit(snapshot).findings:
        for culprit in finding.culprits if finding.nodes else ():
            assert len(set(culprit.node_names)) == min(culprit.nodes, 20), culprit
            assert set(culprit.node_names) <= snapshot.table(Node).keys()
        steps = [step for fix in finding.fixes for step in instructions(fix)]
        steps += [instruction(advice, finding.quoted_commands) for advice in finding.advice]
        assert [step.text for step in steps if "kubectl " in step.text] == []
