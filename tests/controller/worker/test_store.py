import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from schedaudit.controller.common.messages import Update, UpdateType
from schedaudit.controller.worker.store import Store
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Coverage


def pod(name, cpu="1", **metadata):
    spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}
    return json.dumps({"metadata": {"name": name, "namespace": f"of-{name}", **metadata}, "spec": spec}).encode()


def apply(store, update_type, *pods):
    return store.apply(Update("Pod", update_type, list(pods)))


def relist(store, *pods):
    return any(
        [
            apply(store, UpdateType.LIST_STARTED),
            apply(store, UpdateType.LISTED, *pods),
            apply(store, UpdateType.LIST_ENDED),
        ]
    )


def contents(store):
    return {each.name: encode(each) for each in store.snapshot(Coverage()).all("Pod")}


ACTIONS = ["change", "delete", "change unseen", "delete unseen", "broken list", "audit"]


@settings(deadline=None, derandomize=True, database=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from("abc"), st.sampled_from("12"))))
def test_the_state_built_from_updates_equals_a_fresh_load(history):
    store, cluster = Store(), {}
    for action, name, cpu in history:
        if action.startswith("change"):
            cluster[name] = pod(name, cpu)
        elif action.startswith("delete"):
            cluster.pop(name, None)
        if action in ("change", "delete"):
            apply(store, UpdateType.CHANGED if action == "change" else UpdateType.DELETED, pod(name, cpu))
        elif action == "audit":
            assert contents(store) == {name: encode(Decoder().decode("Pod", data)) for name, data in cluster.items()}
            assert store.counts["Pod"] == len(cluster)
        else:
            if action == "broken list":
                apply(store, UpdateType.LIST_STARTED)
                apply(store, UpdateType.LISTED, pod(name, cpu))
            relist(store, *cluster.values())


def test_only_what_affects_scheduling_counts_as_a_change():
    store = Store()
    assert relist(store, pod("a"))
    assert not apply(store, UpdateType.CHANGED, pod("a", resourceVersion="7", annotations={"note": "x"}))
    store.snapshot(Coverage())
    assert not relist(store, pod("a"))
    assert not apply(store, UpdateType.DELETED, pod("never-seen"))
    assert apply(store, UpdateType.CHANGED, pod("a", cpu="2"))
    assert relist(store)


def test_an_object_that_cannot_be_decoded_is_named_until_it_is_deleted():
    store = Store()
    relist(store, pod("a"))
    assert apply(store, UpdateType.CHANGED, pod("a", cpu="lots"))
    assert "not a quantity" in next(iter(store.undecodable.values())) and list(contents(store)) == ["a"]
    assert relist(store)
    assert (store.undecodable, contents(store)) == ({}, {})
