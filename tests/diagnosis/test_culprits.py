from tests import builders as b


def test_a_nominated_pod_does_not_hide_the_consumers_of_other_nodes():
    hogs = [b.pod(f"hog-{node}", node, cpu="3") for node in ("n1", "n2")]
    nominee = b.pod("nominee", cpu="9", priority=9, preemptionPolicy="Never")
    nominee = b.changed(nominee, status={"nominatedNodeName": "n1"})

    findings = b.audit_of(b.nodes(2), hogs, nominee, b.deployment("web", cpu="2"), triggers=["now"]).findings

    [web] = (finding for finding in findings if finding.victim.name == "web")
    assert {culprit.name for culprit in web.culprits} == {"hog-n1", "hog-n2"}
