"""These cases cover conflicts between pods."""

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.podspec import REQUIRED
from tests.builders import (
    bound_claim,
    daemon_set,
    deployment,
    hpa,
    node,
    nodes,
    rollout,
    running,
    spread,
    stateful_set,
    term,
)
from tests.engine.helpers import AFFINITY, ANTI_AFFINITY, POD, DoesNotFire, Fires

CORE = {"tier": "core"}
GATEWAY = running(deployment("gateway", 2, repels=[term(CORE)]), "n1", "n2")
BILLING = running(deployment("billing", repels=[term(CORE)]), "n3")
ONE_TO_A_NODE = deployment("web", 3, repels=[term("web")])
CACHE = running(deployment("cache", labels=CORE), "n1")
BESIDE_CACHE = deployment("web", seeks=[term("cache")])
SPREAD = f"{POD}.topologySpreadConstraints[0]"
LABELS = "spec.template.metadata.labels"
PORT = f"{POD}.containers[0].ports[0]"
TAINTED_ZONE = [nodes(2, zones="ab"), node("g1", zone="c", taints=["gpu:NoSchedule"])]
SOLE = bound_claim("data", mode="ReadWriteOncePod")

CASES = [
    Fires(
        "repelled-label",
        [nodes(3), GATEWAY, BILLING, deployment("web", 2, labels=CORE)],
        "Blocking on now",
        "gateway and billing repel tier=core, which web carries: this rules out 3 of 3 nodes",
        {"gateway": ANTI_AFFINITY, "billing": ANTI_AFFINITY},
    ),
    Fires(
        "repelled-label",
        [
            nodes(2),
            node("n3", cpu=1),
            GATEWAY,
            running(deployment("hog", cpu=1, recreate=True), "n3"),
            deployment("web", labels=CORE, cpu=1),
        ],
        "Blocking on now",
        "gateway repels tier=core, which web carries: this rules out 2 of 3 nodes",
        {"gateway": ANTI_AFFINITY},
    ),
    Fires(
        "repelled-label",
        [nodes(1), CACHE, deployment("web", repels=[term(CORE)])],
        "Blocking on now",
        "web avoids tier=core, which cache carries: this rules out the only node",
        {"cache": LABELS},
    ),
    Fires(
        "repelled-label",
        [
            nodes(2, zones="a"),
            running(deployment("db", namespace="data", repels=[term("web", ZONE, namespaces=["default"])]), "n1"),
            deployment("web"),
        ],
        "Blocking on now",
        "data/db repels app=web, which web carries: this rules out 2 of 2 nodes",
        {"db": ANTI_AFFINITY},
    ),
    Fires(
        "repelled-label",
        [nodes(3), GATEWAY, running(deployment("web", labels=CORE, repels=[term("web")]), "n3")],
        "Latent on rollout",
        "gateway repels tier=core, which web carries: this rules out 2 of 3 nodes",
        {"gateway": ANTI_AFFINITY, "web": ANTI_AFFINITY},
    ),
    Fires(
        "repelled-label",
        [nodes(4), GATEWAY, running(deployment("web", labels=CORE), "n3")],
        "Potential",
        "gateway repels tier=core, which web carries, so it has fewer nodes to choose from",
        {"gateway": ANTI_AFFINITY},
    ),
    DoesNotFire(
        "repelled-label", "another namespace", [nodes(2), GATEWAY, deployment("web", labels=CORE, namespace="shop")]
    ),
    DoesNotFire(
        "repelled-label",
        "only a preference",
        [nodes(1), running(deployment("db", avoids=[term("web")]), "n1"), deployment("web")],
    ),
    DoesNotFire(
        "repelled-label",
        "pools that never overlap",
        [
            [node(pool, labels={"pool": pool}) for pool in "ab"],
            running(deployment("db", repels=[term("web")], nodeSelector={"pool": "a"}), "a"),
            deployment("web", nodeSelector={"pool": "b"}),
        ],
    ),
    Fires(
        "self-repulsion",
        [nodes(2), ONE_TO_A_NODE],
        "Blocking on now",
        "web allows one pod per node, and its own pods occupy 2 of 2 nodes: it wants 3 pods, and can place 2",
        {"web": ANTI_AFFINITY},
    ),
    Fires(
        "self-repulsion",
        [nodes(3), running(ONE_TO_A_NODE, "n1", "n2", "n3")],
        "Latent on rollout",
        "web allows one pod per node, and its own pods occupy 3 of 3 nodes: the rollout waits for a new pod before "
        "it stops an old one",
        {"web": ANTI_AFFINITY},
    ),
    Fires(
        "self-repulsion",
        [
            nodes(6, zones="abc"),
            running(deployment("web", 2, cpu="100m", repels=[term("web", ZONE)]), "n1", "n2"),
            hpa("web", 5),
        ],
        "Latent on scale",
        "web allows one pod per zone, and its own pods rule out 6 of 6 nodes: it wants 5 pods, and can place 3",
        {"web": ANTI_AFFINITY},
    ),
    Fires(
        "self-repulsion",
        [nodes(3), running(deployment("web", 3), age=1)[0], running(ONE_TO_A_NODE, "n1", "n2", "n3")[1:]],
        "Blocking on now",
        "web's old pods still repel app=web per node, which rules out 3 of 3 nodes for the new pod",
        {"web": ANTI_AFFINITY},
    ),
    Fires(
        "self-repulsion",
        [nodes(3), running(stateful_set("web", 3, repels=[term("web")]), "n1", "n2", "n3")],
        "Potential",
        "web allows one pod per node and uses all 3, so it has none to spare",
        {"web": ANTI_AFFINITY},
    ),
    Fires(
        "self-repulsion",
        [ONE_TO_A_NODE],
        "Potential",
        "web allows one pod per node, so it needs 3 to run and 4 to roll out",
        {"web": ANTI_AFFINITY},
    ),
    DoesNotFire("self-repulsion", "a node to spare", [nodes(4), running(ONE_TO_A_NODE, "n1", "n2", "n3")]),
    DoesNotFire(
        "self-repulsion", "a DaemonSet", [nodes(2), running(daemon_set("web", repels=[term("web")]), "n1", "n2")]
    ),
    Fires(
        "no-partner",
        [nodes(2), BESIDE_CACHE],
        "Blocking on now",
        "web must run beside a pod with app=cache, and there is none",
        {"web": AFFINITY},
    ),
    Fires(
        "no-partner",
        [nodes(2), running(BESIDE_CACHE, "n1"), deployment("cache", 0)],
        "Latent on restart, rollout",
        "web must run beside a pod with app=cache, and cache has no pod on a node",
        {"web": AFFINITY},
    ),
    Fires(
        "no-partner",
        [nodes(2), BESIDE_CACHE, running(deployment("cache", namespace="data"), "n1")],
        "Blocking on now",
        "web must run beside a pod with app=cache: data/cache carries those labels, but in a namespace that the term "
        "does not list",
        {"web": AFFINITY},
    ),
    Fires(
        "no-partner",
        [nodes(2), CACHE, running(deployment("db"), "n1"), deployment("web", seeks=[term("cache"), term("db")])],
        "Blocking on now",
        "web must run beside a pod with app=cache and app=db: each term matches some pods, but the scheduler "
        "requires one pod that matches them all",
        {"web": AFFINITY},
    ),
    DoesNotFire("no-partner", "the required pod is created with it", [nodes(2), BESIDE_CACHE, deployment("cache")]),
    DoesNotFire("no-partner", "it matches its own term", [nodes(2), deployment("web", 2, seeks=[term("web")])]),
    Fires(
        "circular-affinity",
        [nodes(2), BESIDE_CACHE, deployment("cache", seeks=[term("db")]), deployment("db", seeks=[term("web")])],
        "Blocking on now",
        "web must run beside cache, which waits for db, which waits for web: none of them can start first",
        {"cache": AFFINITY, "db": AFFINITY, "web": AFFINITY},
    ),
    DoesNotFire(
        "circular-affinity",
        "both run",
        [nodes(2), running(BESIDE_CACHE, "n1"), running(deployment("cache", seeks=[term("web")]), "n1")],
    ),
    Fires(
        "contradictory-affinity",
        [nodes(2), CACHE, deployment("web", seeks=[term("cache")], repels=[term(CORE)])],
        "Blocking on now",
        "web must run beside cache (app=cache), but a required anti-affinity forbids that",
        {"web": AFFINITY, "cache": LABELS},
    ),
    DoesNotFire(
        "contradictory-affinity",
        "same zone, other node",
        [nodes(2, zones="a"), CACHE, deployment("web", seeks=[term("cache", ZONE)], repels=[term(CORE)])],
    ),
    Fires(
        "partner-out-of-reach",
        [nodes(2), running(deployment("cache", cpu=3), "n1"), deployment("web", cpu=2, seeks=[term("cache")])],
        "Blocking on now",
        "web must run beside cache, and n1 cannot take the pod (too little cpu left)",
        {"web": AFFINITY},
    ),
    DoesNotFire(
        "partner-out-of-reach",
        "it fits beside the required pod",
        [nodes(2), CACHE, deployment("web", cpu=2, seeks=[term("cache")])],
    ),
    Fires(
        "unsatisfiable-spread",
        [TAINTED_ZONE, deployment("web", 4, spreads=[spread("web")])],
        "Blocking on now",
        "web allows a skew of 1 over topology.kubernetes.io/zone, but its emptiest domain (c, with 0 pods) cannot "
        "take a pod: tainted gpu:NoSchedule",
        {"web": SPREAD, "g1": "spec.taints[0]"},
    ),
    Fires(
        "unsatisfiable-spread",
        [nodes(2, zones="ab"), deployment("web", 3, spreads=[spread("web", minDomains=3)])],
        "Blocking on now",
        "web allows a skew of 1 over topology.kubernetes.io/zone and sets minDomains to 3, but finds only 2",
        {"web": SPREAD},
    ),
    Fires(
        "unsatisfiable-spread",
        [nodes(3, zones="abc"), running(deployment("web", 3, spreads=[spread("web")]), "n1", "n2", "n3")],
        "Latent on zone-loss",
        "web allows a skew of 1 over topology.kubernetes.io/zone, but its emptiest domain (a, with 0 pods) cannot "
        "take a pod: cordoned",
        {"web": SPREAD},
        {"triggers": ["zone-loss"]},
    ),
    DoesNotFire(
        "unsatisfiable-spread",
        "it honours taints",
        [TAINTED_ZONE, deployment("web", 4, spreads=[spread("web", nodeTaintsPolicy="Honor")])],
    ),
    Fires(
        "spread-counts-others",
        [
            nodes(2, zones="ab"),
            running(deployment("batch", 2, labels=CORE), "n1", "n1"),
            running(deployment("hog", cpu=4), "n2"),
            deployment("web", cpu=1, labels=CORE, spreads=[spread(CORE)]),
        ],
        "Blocking on now",
        "web's topology spread constraint counts pods with tier=core, which batch carries too: this rules out 1 of 2 "
        "nodes",
        {"batch": LABELS, "web": SPREAD},
    ),
    DoesNotFire(
        "spread-counts-others",
        "it counts only its own",
        [
            nodes(2, zones="ab"),
            running(deployment("batch", 2, labels=CORE), "n1", "n1"),
            deployment("web", labels=CORE, spreads=[spread("web")]),
        ],
    ),
    Fires(
        "host-port-clash",
        [
            nodes(2),
            running(daemon_set("agent", host_port=9100), "n1", "n2"),
            daemon_set("web", hostNetwork=True, ports=[9100]),
        ],
        "Blocking on now",
        "agent holds host port 9100/TCP, which web needs, on nodes such as n1",
        {"agent": PORT},
    ),
    Fires(
        "host-port-clash",
        [nodes(2), running(deployment("web", 2, host_port=80), "n1", "n2")],
        "Latent on rollout",
        "web's own pods hold host port 80/TCP on 2 of 2 nodes: "
        "the rollout waits for a new pod before it stops an old one",
        {"web": PORT},
    ),
    Fires(
        "host-port-clash",
        [nodes(2), deployment("web", 3, host_port=80)],
        "Blocking on now",
        "web's own pods hold host port 80/TCP on 2 of 2 nodes: it wants 3 pods, and can place 2",
        {"web": PORT},
    ),
    Fires(
        "host-port-clash",
        [nodes(2), running(daemon_set("web", host_port=80, surge=1, unavailable=0), "n1", "n2")],
        "Latent on rollout",
        "web's own pods hold host port 80/TCP on nodes such as n1: "
        "the rollout waits for a new pod before it stops an old one",
        {"web": PORT},
    ),
    DoesNotFire(
        "host-port-clash",
        "a DaemonSet replaces in place",
        [nodes(2), running(daemon_set("web", host_port=80), "n1", "n2")],
    ),
    DoesNotFire("host-port-clash", "container ports", [nodes(1), deployment("web", 2, ports=[80])]),
    Fires(
        "exclusive-volume",
        [nodes(2), SOLE, running(deployment("web", claims=["data"]), "n1")],
        "Latent on rollout",
        "a pod of web holds the ReadWriteOncePod PersistentVolumeClaim data: "
        "the rollout waits for a new pod before it stops an old one",
        {"web": f"{POD}.volumes"},
    ),
    Fires(
        "exclusive-volume",
        [
            nodes(2),
            SOLE,
            running(deployment("db", claims=["data"], recreate=True), "n1"),
            deployment("web", claims=["data"]),
        ],
        "Blocking on now",
        "db holds the ReadWriteOncePod PersistentVolumeClaim data, which web needs",
        {"db": f"{POD}.volumes"},
    ),
    DoesNotFire(
        "exclusive-volume",
        "Recreate",
        [nodes(2), SOLE, running(deployment("web", claims=["data"], recreate=True), "n1")],
    ),
    Fires(
        "rollout-anti-affinity",
        [nodes(2), running(rollout("web", 2, blue_green={"antiAffinity": {REQUIRED: {}}}), "n1", "n2")],
        "Latent on rollout",
        "the antiAffinity of web's strategy keeps new and stable pods apart, which rules out 2 of 2 nodes",
        {"web": "spec.strategy.blueGreen.antiAffinity"},
    ),
    DoesNotFire(
        "rollout-anti-affinity",
        "a node has no stable pod",
        [nodes(3), running(rollout("web", 2, blue_green={"antiAffinity": {REQUIRED: {}}}), "n1", "n2")],
    ),
]
