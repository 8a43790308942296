"""Whatever causes combine, some rule explains the shortage in a whole sentence."""

import random
import re

import pytest

from schedaudit.cluster.node import HOSTNAME, ZONE
from tests.builders import (
    bound_claim,
    budget,
    cron_job,
    daemon_set,
    deployment,
    hpa,
    job,
    node,
    priority_class,
    running,
    spread,
    stateful_set,
    term,
    toleration,
)
from tests.engine.helpers import ALL_TRIGGERS, audited

BEING_REMOVED = "karpenter.sh/disrupted:NoSchedule"
PASSING = ["node.kubernetes.io/not-ready:NoSchedule", BEING_REMOVED]
NAMES = ["w0", "w1", "w2", "w3"]


def any_node(name, dice):
    return node(
        name,
        cpu=dice.choice([1, 2, 4]),
        pods=dice.choice([2, 110, 110]),
        zone=dice.choice(["a", "a", "b", "b", None]),
        labels=dice.choice([{}, {"pool": "x"}, {"karpenter.sh/nodepool": "general"}]),
        taints=[taint for taint in ("infra:NoSchedule", *PASSING) if dice.random() < 0.12],
        cordoned=dice.random() < 0.1,
    )


def any_workload(name, places, dice):
    def any_term():
        return term(dice.choice([*NAMES, {"tier": "x"}]), dice.choice([HOSTNAME, ZONE]))

    options = {
        "cpu": dice.choice(["500m", 1, 3]),
        "labels": {"tier": "x"},
        "repels": [any_term()],
        "seeks": [any_term()],
        "spreads": [spread(dice.choice([name, {"tier": "x"}]), dice.choice([HOSTNAME, ZONE]))],
        "host_port": 80,
        "nodeSelector": {"pool": "x"},
        "tolerations": [toleration("infra", effect=dice.choice(["NoSchedule", "NoExecute"]))],
        "claims": [dice.choice(["zonal", "sole"])],
        "priorityClassName": "urgent",
    }
    fields = {key: value for key, value in options.items() if dice.random() < (0.7 if key == "cpu" else 0.2)}
    kind, replicas = dice.choice([deployment, deployment, stateful_set, daemon_set, job, cron_job]), dice.randint(1, 3)
    workload = kind(name, **fields) if kind is daemon_set else kind(name, replicas, **fields)
    is_live = kind is not cron_job and dice.random() < 0.6
    return running(workload, *dice.sample(places, min(replicas, len(places)))) if is_live else workload


def any_cluster(seed):
    dice = random.Random(seed)
    places = [f"n{number}" for number in range(dice.randint(1, 5))]
    return [
        [any_node(name, dice) for name in places],
        [any_workload(name, places, dice) for name in NAMES],
        bound_claim("zonal", within={ZONE: "a"}),
        bound_claim("sole", mode="ReadWriteOncePod"),
        priority_class("urgent", 1000),
        hpa("w0", 4),
        budget("w1", minAvailable=1),
    ]


@pytest.mark.parametrize("seed", range(60))
def test_every_shortage_is_explained(seed):
    result = audited(any_cluster(seed), triggers=ALL_TRIGGERS)
    assert result.judged == result.workloads == len(NAMES)
    for finding in result.findings:
        assert finding.victim.name in finding.summary
        assert not re.search(r"  |\(\)| ,|[ :]$|\bNone\b|\b0 (of|nodes)", finding.summary)
        assert not [culprit for culprit in finding.culprits if culprit.label == BEING_REMOVED]
