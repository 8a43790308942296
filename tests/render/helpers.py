"""These helpers build audit results."""

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import (
    AuditResult,
    Culprit,
    Finding,
    Fix,
    Location,
    Patch,
    RefusingNodes,
    RejectedFix,
    Skipped,
)

TERM = "spec.template.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0]"
COMMAND = 'kubectl patch deployment user-service -n default --type=json -p \'[{"op":"remove","path":"/a/b"}]\''
UNCORDON = Fix(summary="Uncordon c1 and c2", patches=[], commands=["kubectl uncordon c1 c2"])
HOSTILE = "[red]\x1b[2J\u202e</script><img src=x onerror=alert(1)> ``` *a* [b](http://example.com) @c\n# d"


def ref(name, namespace="default"):
    return ObjectRef(kind="Deployment", namespace=namespace, name=name, group="apps")


def culprit(name, **fields):
    usual = {"field": TERM, "nodes": 3, "detail": "repels app=platform-core per node", "label": "app=platform-core"}
    return Culprit(**ref(name).model_dump() | usual | fields)


def fix(summary="Drop the label app", **fields):
    patch = Patch(
        **ref("user-service").model_dump(),
        patch=[{"op": "remove", "path": "/spec/template/metadata/labels/app"}],
        **{"snippet": "spec:\n  template:\n    metadata:\n      labels:\n        app: null\n", "command": COMMAND}
        | fields,
    )
    return Fix(summary=summary, patches=[patch], gives_up="its pods may share a node with gateway")


def finding(name="user-service", **fields):
    usual = {
        "id": f"id-{name}",
        "rule": "repelled-label",
        "verdict": "Blocking",
        "certain": True,
        "triggers": ["now"],
        "victim": ref(name),
        "missing_pods": 2,
        "culprits": [culprit("gateway"), culprit("billing")],
        "summary": f"gateway and billing repel app=platform-core, which {name} carries",
        "cause_id": f"cause-of-{name}",
        "cause": "gateway and billing repel app=platform-core",
        "scheduler_message": "0/8 nodes are available: 2 Insufficient cpu.",
        "nodes": [
            RefusingNodes(reason="repelled", count=6, names=list("abcde")),
            RefusingNodes(reason="Insufficient cpu", count=2, names=["f", "g"], detail="needs 1500m, 1 left"),
        ],
        "fixes": [fix()],
        "location": Location(file="deploy/user service.yaml", line=3),
    }
    return Finding(**usual | fields)


def node_culprits(*names):
    return [
        Culprit(kind="Node", name=name, field="spec.unschedulable", nodes=1, detail="is cordoned") for name in names
    ]


def victim_of_cordon(name, **fields):
    culprits = [*node_culprits("c1", "c2"), culprit(name, detail="allows one pod per node")]
    usual = {"cause_id": "cordon", "cause": "c1 and c2 are cordoned", "culprits": culprits, "fixes": [UNCORDON]}
    return finding(name, **usual | {"summary": f"c1 and c2 are cordoned, and {name} needs them"} | fields)


def result(*findings, **fields):
    return AuditResult(**{"findings": list(findings), "judged": 4, "workloads": 4, "nodes": 8} | fields)


def hostile_result(victims=1):
    """Return a result in which every text that a user can influence holds markup and control characters."""
    text = HOSTILE
    patched = fix(text, snippet=text, command=text, managed_by=text)
    fields = {
        "victim": ref(text, text),
        "summary": text,
        "occasion": text,
        "scheduler_message": text,
        "refusal": text,
        "culprits": [culprit(text, field=text, detail=text, label=text)],
        "nodes": [RefusingNodes(reason=text, count=1, names=[text], detail=text)],
        "fixes": [patched.model_copy(update={"gives_up": text, "manual_steps": [text], "commands": [f"echo {text}"]})],
        "advice": [text],
        "cause_id": "shared",
        "cause": text,
        "timeline": [text],
        "rejected_fixes": [RejectedFix(summary=text, reason=text)],
        "assumptions": [text],
        "location": Location(file=text),
    }
    findings = [finding(f"v{number}", **fields) for number in range(victims)]
    return result(*findings, skipped=[Skipped(subject=ref(text), reason=text)], warnings=[text])
