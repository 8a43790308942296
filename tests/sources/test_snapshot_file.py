"""These tests write and read the snapshot file."""

import json
from pathlib import Path

import pytest

from schedaudit.errors import SourceError
from schedaudit.snapshot.snapshot import Coverage
from schedaudit.sources import snapshot_file
from schedaudit.sources.files import read_files
from testbed import RECORDINGS
from tests.sources.helpers import DEPLOYMENT, contents, error_of, read

VERSION_1 = Path(__file__).with_name("snapshot-v1.json")
COVERAGE = Coverage(
    frozenset({"Deployment", "Node"}),
    frozenset({"default"}),
    {"Event": "403"},
    "v1.33.4",
    "2026-01-02T03:04:05Z",
    ("w",),
    unrendered=frozenset({"StorageClass"}),
)


def test_every_recording_reads_back_the_same(tmp_path):
    recordings = [*RECORDINGS.glob("cases/*/cluster.yaml"), *RECORDINGS.glob("probes/*/cluster.json.gz")]
    assert recordings
    for recording in recordings:
        snapshot = read_files([str(recording)])
        snapshot_file.save(snapshot, tmp_path / "saved.json")
        again = read_files([str(tmp_path / "saved.json")])
        assert (contents(again), again.coverage) == (contents(snapshot), snapshot.coverage), recording


@pytest.mark.parametrize("name", ["saved.json", "saved.json.gz"])
def test_the_coverage_is_kept(name, tmp_path):
    snapshot_file.save(read(tmp_path, DEPLOYMENT).with_coverage(COVERAGE), tmp_path / name)
    assert read_files([str(tmp_path / name)]).coverage == COVERAGE
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b" if name.endswith(".gz") else b"{")


def test_the_header_survives_sorted_keys(tmp_path):
    text = b"".join(snapshot_file.serialize(read(tmp_path, DEPLOYMENT).with_coverage(COVERAGE)))
    assert read(tmp_path, json.dumps(json.loads(text), sort_keys=True)).coverage == COVERAGE


def test_nothing_private_is_saved(tmp_path):
    manifest = DEPLOYMENT.replace("  name: web\n", "  name: web\n  annotations: {note: hunter2}\n") + (
        "        command: [hunter2]\n        args: [hunter2]\n        env: [{name: A, value: hunter2}]\n"
        "      volumes: [{name: v, secret: {secretName: hunter2}}, {name: h, hostPath: {path: /hunter2}}]\n"
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}\n"
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {status: hunter2}}\n"
    )
    text = b"".join(snapshot_file.serialize(read(tmp_path, manifest)))
    assert b"500m" in text
    assert b"hunter2" not in text


def test_a_file_of_version_1_is_still_read():
    snapshot = read_files([str(VERSION_1)])
    assert (snapshot.coverage.version, snapshot.covers("PersistentVolumeClaim")) == ("v1.34.3", True)
    assert len(list(snapshot.all("Node"))) == 12
    assert sorted(bool(pod.node) for pod in snapshot.all("Pod")) == [False] * 2 + [True] * 11


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"formatVersion":1', '"formatVersion":2', "format version 2, and this schedaudit reads version 1"),
        ('"formatVersion":1,', "", "format version None"),
        ('"kinds":', '"sorts":', "the snapshot's header is damaged"),
    ],
)
def test_a_header_that_is_not_understood_is_refused(old, new, message, tmp_path):
    assert message in error_of(tmp_path, VERSION_1.read_text().replace(old, new))


def test_a_format_version_written_as_a_float_is_read(tmp_path):
    text = VERSION_1.read_text().replace('"formatVersion":1', '"formatVersion":1.0')
    assert contents(read(tmp_path, text)) == contents(read_files([str(VERSION_1)]))


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def run_out_of_space(_):
        yield b"{"
        raise OSError(28, "No space left on device")

    snapshot = read(tmp_path, DEPLOYMENT)
    monkeypatch.setattr(snapshot_file, "serialize", run_out_of_space)
    with pytest.raises(SourceError, match="No space left"):
        snapshot_file.save(snapshot, tmp_path / "input.yaml")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("input.yaml", DEPLOYMENT)]
