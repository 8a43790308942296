"""These tests let `make test-lowest` detect wrong lower bounds in code that otherwise only runs on a control plane."""

import importlib
import json
import pkgutil

import schedaudit
from schedaudit.kube.connection import Connection


def test_every_module_can_be_imported():
    names = [module.name for module in pkgutil.walk_packages(schedaudit.__path__, "schedaudit.")]
    assert "schedaudit.controller.app" in names
    for name in names:
        if not name.endswith(".__main__"):
            importlib.import_module(name)


def test_the_client_reads_the_token_and_the_proxy_of_a_kubeconfig(tmp_path):
    cluster = {"server": "https://127.0.0.1:1", "proxy-url": "http://127.0.0.1:2"}
    kubeconfig = {
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": {"token": "example"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    (tmp_path / "config").write_text(json.dumps(kubeconfig))
    connection = Connection.open(str(tmp_path / "config"))
    assert (connection.authorization(), connection.configuration.proxy) == ("Bearer example", cluster["proxy-url"])
