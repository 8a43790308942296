"""These candidates let a PersistentVolumeClaim be bound."""

import json
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from functools import reduce

from msgspec.structs import replace

from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.storage import (
    DEFAULT_CLASS,
    SELECTED_NODE,
    ClaimRef,
    PersistentVolumeClaim,
    Phase,
    StorageClass,
)
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, annotated, kubectl
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import listing


def _unbound(diagnosis: Diagnosis) -> list[PersistentVolumeClaim]:
    """List the unbound claims of all the victim's Pending pods."""
    storage = diagnosis.placement.storage
    uses = (use for pod in (diagnosis.pod, *diagnosis.model.pending) for use in storage.claims(pod))
    unbound = ((use.name, use.claim) for use in uses if use.claim and not storage.is_bound(use.claim))
    return diagnosis.memo.get((_unbound, diagnosis.pod), lambda: list(dict(unbound).values()))


def _as_new(claim: PersistentVolumeClaim) -> PersistentVolumeClaim:
    """Return the claim as if it were new, since the volume controller looks at it again after a change."""
    return replace(claim, metadata=replace(claim.metadata, uid="", creation_timestamp=None))


def _is_stored(claim: PersistentVolumeClaim, snapshot: Snapshot) -> bool:
    return snapshot.get(*claim.ref[:3]) is claim


def _likely_classes(snapshot: Snapshot, like: str = "") -> list[StorageClass]:
    """List the classes that provision: the most similar in name first, or else the default, or else the most used."""
    classes = {name: each for name, each in sorted(snapshot.table(StorageClass).items()) if each.provisions}
    close = get_close_matches(like, classes, 1)
    uses = Counter(each.class_name for each in snapshot.every(PersistentVolumeClaim))
    return sorted(
        classes.values(),
        key=lambda each: (each.name not in close, not (each.is_default or misspelt_default(each)), -uses[each.name]),
    )


def misspelt_default(storage_class: StorageClass) -> str:
    """Return the annotation that seems meant to make the class the default one, and does not."""
    marks = (f"{key}={value}" for key, value in storage_class.metadata.annotations.items() if "default" in key.lower())
    return "" if storage_class.is_default else next((mark for mark in marks if not mark.lower().endswith("=false")), "")


def give_a_class(diagnosis: Diagnosis) -> Iterator[Candidate]:
    snapshot = diagnosis.state.snapshot
    claims = [claim for claim in _unbound(diagnosis) if claim.class_name is None and not claim.spec.volume_name]
    if not claims or any(each.is_default for each in snapshot.every(StorageClass)):
        return
    for chosen in _likely_classes(snapshot)[:1]:
        # Kubernetes gives a new default class to every claim that has none.
        classless = (
            c for c in snapshot.every(PersistentVolumeClaim) if c.class_name is None and not c.spec.volume_name
        )
        yield Candidate(
            FixKind.CORRECT if misspelt_default(chosen) else FixKind.CHANGE_ADMISSION,
            f"Make {chosen.name} the default StorageClass",
            [],
            f"Every claim in the cluster that names no class then gets a volume of {chosen.name}.",
            commands=(kubectl("annotate", "storageclass", chosen.name, f"{DEFAULT_CLASS}=true", "--overwrite"),),
            effects=(annotated(chosen, DEFAULT_CLASS, "true"), *map(_as_new, classless)),
        )
        yield from _name_class(claims, chosen, diagnosis)


def _name_class(claims: list[PersistentVolumeClaim], chosen: StorageClass, diagnosis: Diagnosis) -> Iterator[Candidate]:
    obj, snapshot = diagnosis.victim.obj, diagnosis.state.snapshot
    templates = obj.spec.volume_claim_templates if isinstance(obj, StatefulSet) else ()
    stored = [claim for claim in claims if _is_stored(claim, snapshot)]
    edits = [Edit(claim.ref, ("spec", "storageClassName"), chosen.name) for claim in stored]
    edits += [
        Edit(diagnosis.victim.ref, ("spec", "volumeClaimTemplates", index, "spec", "storageClassName"), chosen.name)
        for index, template in enumerate(templates)
        if template.spec.storage_class_name == claims[0].spec.storage_class_name
    ]
    # The class of a claim in the cluster can be set only once, and that of a StatefulSet's template not at all.
    edits_live_claim = any(claim.is_live and claim.class_name for claim in stored)
    edits_live_template = len(edits) > len(stored) and obj and obj.is_live
    if not (edits_live_claim or edits_live_template):
        yield Candidate(
            FixKind.GUESS_LABEL,
            f"Set the storageClassName of {listing(dict.fromkeys(edit.ref.name for edit in edits))} to {chosen.name}",
            edits,
            f"{chosen.name} is only a guess at the intended class.",
            effects=tuple(_as_new(replace(c, spec=replace(c.spec, storage_class_name=chosen.name))) for c in stored),
        )


def supply_missing_class(diagnosis: Diagnosis) -> Iterator[Candidate]:
    snapshot = diagnosis.state.snapshot
    claims = [
        each for each in _unbound(diagnosis) if each.class_name and each.class_name not in snapshot.table(StorageClass)
    ]
    missing = claims[0].class_name if claims else None
    for chosen in _likely_classes(snapshot, missing)[:1] if missing else ():
        assert missing is not None
        yield from _name_class([claim for claim in claims if claim.class_name == missing], chosen, diagnosis)
        cleared = dict.fromkeys(("annotations", "labels", "ownerReferences", "resourceVersion", "uid"))
        patch = json.dumps({"metadata": {"name": missing, **cleared}}, separators=(",", ":"))
        stages = (
            kubectl("get", "storageclass", chosen.name, "--output=json"),
            kubectl("patch", "--local", "--filename=-", "--type=merge", "--output=json", "--patch", patch),
            kubectl("create", "--filename=-"),
        )
        waiting = (
            each for each in snapshot.every(PersistentVolumeClaim) if each.class_name == missing and not each.is_bound
        )
        yield Candidate(
            FixKind.CREATE,
            f"Create the StorageClass {missing} as a copy of {chosen.name}",
            [],
            f"{chosen.name} is only a guess at the intended class. If {missing} is a typo, correct it in the source "
            "and create the claims again instead, since the class of a claim cannot be changed.",
            commands=(" | ".join(stages),),
            effects=(replace(chosen, metadata=Metadata(missing)), *map(_as_new, waiting)),
        )


def forget_selected_node(diagnosis: Diagnosis) -> Iterator[Candidate]:
    if claims := [claim for claim in _unbound(diagnosis) if claim.annotation(SELECTED_NODE)]:
        names = [claim.name for claim in claims]
        is_gone = claims[0].annotation(SELECTED_NODE) not in diagnosis.nodes.index
        yield Candidate(
            FixKind.CORRECT,
            f"Remove the selected-node annotation from {listing(names)}, so that the scheduler chooses again",
            [],
            "" if is_gone else "A volume that is being created for that node may be left behind.",
            commands=(kubectl("annotate", "pvc", *names, f"{SELECTED_NODE}-", f"--namespace={claims[0].namespace}"),),
            effects=tuple(_as_new(annotated(claim, SELECTED_NODE, None)) for claim in claims),
        )


def hand_over_released_volumes(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """A volume holds the data of its old claim, so it goes only to a claim of that name, or to one that names it."""
    parts = []
    for claim in _unbound(diagnosis):
        volume = diagnosis.placement.storage.withheld_volume(claim)
        old, new = volume and volume.spec.claim_ref, ClaimRef(claim.namespace, claim.name)
        if (
            volume
            and old
            and volume.status.phase == "Released"
            and (claim.spec.volume_name or replace(old, uid="") == new)
        ):
            changes = {"uid": None} | {
                k: getattr(new, k) for k in ("namespace", "name") if getattr(new, k) != getattr(old, k)
            }
            reserved = replace(volume, spec=replace(volume.spec, claim_ref=new), status=Phase("Available"))
            parts.append(
                Candidate(
                    FixKind.CORRECT,
                    f"Reserve the PersistentVolume {volume.name} for the new claim {claim.name}",
                    [Edit(volume.ref, ("spec", "claimRef", field), value) for field, value in changes.items()],
                    f"{claim.name} gets the data that {volume.name} still holds.",
                    effects=(reserved, *([_as_new(claim)] if _is_stored(claim, diagnosis.state.snapshot) else [])),
                )
            )
    if parts:
        yield reduce(Candidate.joined, parts)
