import re
from pathlib import Path

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.check import check
from schedaudit.scheduler.features import Feature, format_version
from schedaudit.snapshot.snapshot import Coverage
from schedaudit.snapshot.version import NEWEST_TESTED, OLDEST_TESTED, cluster_version
from tests.builders import NOW, audit_of, changed, decoded, deployment, node, nodes, pod, snapshot_of
from tests.scheduler.helpers import explained

MANUAL = (Path(__file__).parents[2] / "docs" / "scheduler.md").read_text()


def warnings_of_each_command(version):
    cluster, coverage = [nodes(1), pod("probe", "n1")], Coverage(version=version)
    checked = check(snapshot_of(cluster, coverage=coverage), decoded(deployment("web")), PolicySpec(), NOW)
    results = audit_of(cluster, coverage=coverage), checked, explained(cluster, version=version)
    return [result.warnings for result in results]


def kubelet(name, version):
    return changed(node(name), status={"nodeInfo": {"kubeletVersion": version}})


@pytest.mark.parametrize(("version", "minor"), [("v1.30.14", "1.30"), ("v1.38.0-gke.100", "1.38"), ("v2.0.0", "2.0")])
def test_audit_check_and_explain_warn_about_a_version_that_is_not_modelled(version, minor):
    warning = (
        f"the cluster runs Kubernetes {minor}, but schedaudit models only 1.31 to 1.37, so results may be inaccurate"
    )
    assert warnings_of_each_command(version) == [[warning]] * 3


@pytest.mark.parametrize("version", ["v1.31.0", "v1.37.12-eks-113cf36", "", "unknown"])
def test_a_modelled_or_unknown_version_gives_no_warning(version):
    assert warnings_of_each_command(version) == [[]] * 3


@pytest.mark.parametrize(
    ("server", "kubelets", "modelled"),
    [("v1.33.2", ["v1.31.9"], (1, 33, 2)), ("", ["v1.9.11", "v1.32.1"], (1, 32, 1)), ("", [""], (1, 34, 3))],
)
def test_the_version_comes_from_the_api_server_or_else_from_the_newest_kubelet(server, kubelets, modelled):
    cluster = [kubelet(f"n{number}", version) for number, version in enumerate(kubelets)]
    assert cluster_version(snapshot_of(cluster, coverage=Coverage(version=server))) == modelled


def test_the_manual_lists_every_feature_and_the_tested_range():
    rows = re.findall(r"^\| (\d[\d.]+) \| `(\w+)` \| (.+) \|$", MANUAL, re.MULTILINE)
    assert rows == [(format_version(feature.since), feature.name, feature.description) for feature in Feature]
    assert f"tested with Kubernetes {format_version(OLDEST_TESTED)} to {format_version(NEWEST_TESTED)}." in MANUAL
