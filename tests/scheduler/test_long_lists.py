"""Only some entries of a long list are evaluated. A node must fit exactly if it fits under each entry alone."""

import random

import numpy as np
import pytest

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT
from tests import builders as b

NODES = b.nodes(12, zones="abcd")
LENGTH = 5 * ALWAYS_KEPT


def selecting(rng):
    key = f"k{rng.randrange(200)}"
    return rng.choice([{"matchLabels": {key: "yes"}}, {"matchExpressions": [{"key": key, "operator": "Exists"}]}])


def term(rng):
    scope = rng.choice([{}, {"namespaceSelector": {}}, {"namespaces": ["other"]}])
    return {"labelSelector": selecting(rng), "topologyKey": rng.choice([HOSTNAME] * 5 + [ZONE]), **scope}


def port(rng):
    number, address = 9000 + rng.randrange(60), rng.choice([{}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}])
    return {"containerPort": number, "hostPort": number, "protocol": rng.choice(["TCP", "UDP"]), **address}


def with_ports(ports):
    return {"containers": [b.container() | {"ports": ports}]}


def labels(rng):
    return {f"k{rng.randrange(200)}": "yes" for _ in range(2)}


def residents(rng, fields):
    places = [(f"n{rng.randint(1, len(NODES))}", rng.choice(["default", "other"])) for _ in range(14)]
    return [b.pod(f"p{n}", on, namespace=name, labels=labels(rng), **fields()) for n, (on, name) in enumerate(places)]


def feasible(placement, **fields):
    (probe,) = b.decoded(b.pod("probe", **fields))
    return Feasibility.of(probe, placement, Profiles().of(probe.shape)).feasible


@pytest.mark.parametrize(
    ("entry", "probe", "resident"),
    [
        pytest.param(term, lambda terms: {"repels": terms}, lambda rng: {}, id="anti-affinity terms"),
        pytest.param(port, with_ports, lambda rng: with_ports([port(rng)]), id="host ports"),
    ],
)
def test_a_long_list_refuses_the_nodes_that_any_of_its_entries_refuses(entry, probe, resident):
    refused = 0
    for rng in map(random.Random, range(20)):
        placement = Placement(b.snapshot_of(NODES, residents(rng, lambda rng=rng: resident(rng))))
        entries = [entry(rng) for _ in range(LENGTH)]
        for _ in range(2):  # What is remembered about the list must hold after pods have left.
            expected = np.all([feasible(placement, **probe([each])) for each in entries], axis=0)
            assert feasible(placement, **probe(entries)).tolist() == expected.tolist()
            refused += np.count_nonzero(~expected)
            for pod in list(placement.node_of)[::3]:
                placement.remove(pod)
    assert 40 < refused < 400


def test_a_bound_pods_long_list_repels_the_pods_that_any_of_its_terms_repels():
    refused = 0
    for rng in map(random.Random, range(30)):
        terms, probe = [term(rng) for _ in range(LENGTH)], {"labels": labels(rng) | labels(rng)}
        whole, split = (
            Placement(b.snapshot_of(NODES, [b.pod(f"p{n}", "n1", repels=each) for n, each in enumerate(lists)]))
            for lists in ([terms], [[each] for each in terms])
        )
        assert feasible(whole, **probe).tolist() == feasible(split, **probe).tolist()
        refused += not feasible(whole, **probe).all()
    assert 5 < refused < 25
