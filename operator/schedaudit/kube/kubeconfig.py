"""This module finds the cluster and the credentials as kubectl does."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import is_socks_proxy_url, should_bypass_proxies
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from schedaudit.errors import SourceError

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def find_cluster(kubeconfig: str | None, context: str | None) -> tuple[Any, str]:
    """Return the client's Configuration and the default namespace. Fall back to the pod's ServiceAccount."""
    wanted = [kubeconfig] if kubeconfig else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = [path for path in map(os.path.expanduser, wanted) if os.path.isfile(path)]
    configuration = Configuration()
    configuration.impersonation, configuration.context = [], ""
    if paths:
        namespace = _load(paths, context, configuration)
        _refuse_socks(configuration)
        return configuration, namespace
    if kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise SourceError(
            f"there is no kubeconfig at {', '.join(wanted)}: name one with --kubeconfig, or read files with -f"
        )
    try:
        load_incluster_config(configuration)
        return configuration, _POD_NAMESPACE.read_text().strip()
    except (ConfigException, OSError) as error:
        raise SourceError(f"there is no kubeconfig, and the pod's ServiceAccount is unusable: {error}") from error


def _load(paths: list[str], context: str | None, configuration: Any) -> str:
    names = ", ".join(paths)
    try:
        merged = KubeConfigMerger(os.pathsep.join(paths))
        # The client takes the last file's current context, and kubectl the first's.
        current = (file.get("current-context") for file in merged.config_files.values())
        context = context or next(filter(None, current), None)
        known = [entry["name"] for entry in merged.config["contexts"].value]
        if context not in known:
            problem = f"has no context {context!r}" if context else "has no current context"
            raise SourceError(
                f"the kubeconfig {names} {problem}; --context can be: {', '.join(known) or 'nothing yet'}"
            )
        # With no persister, refreshed credentials are never written back to the user's file.
        loader = KubeConfigLoader(merged.config, active_context=context, config_base_path=None)
        with _logged_errors() as failures:
            loader.load_and_set(configuration)
        user = loader.current_context["context"].get("user")
        users = merged.config["users"].value if "users" in merged.config else []
        entries = (each.value.get("user") or {} for each in users if each["name"] == user)
        configuration.impersonation, configuration.context = _impersonation(next(entries, {})), context
    except (ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise SourceError(f"the kubeconfig {names} is unusable: {' '.join(str(error).split())}") from error
    if failures:
        raise SourceError(f"the credential plugin of context {context!r} failed: {failures[0]}")
    return str(loader.current_context["context"].get("namespace") or "default")


def _impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the headers for the user's `as` fields, which the client ignores."""
    groups, extra = user.get("as-groups") or [], user.get("as-user-extra") or {}
    if not all(isinstance(values, list) for values in (groups, *extra.values())):
        raise ValueError("as-groups and each entry of as-user-extra must be lists")
    headers = [
        ("Impersonate-User", user.get("as")),
        ("Impersonate-Uid", user.get("as-uid")),
        *(("Impersonate-Group", group) for group in groups),
        *((f"Impersonate-Extra-{quote(key, safe='')}", value) for key, values in extra.items() for value in values),
    ]
    stated = [(name, str(value)) for name, value in headers if value]
    if stated and not user.get("as"):
        raise ValueError("as-groups, as-uid and as-user-extra need a user to impersonate, in `as`")
    return stated


def _refuse_socks(configuration: Any) -> None:
    proxy = configuration.proxy
    if is_socks_proxy_url(proxy) and not should_bypass_proxies(configuration.host, configuration.no_proxy or ""):
        raise SourceError(
            "the kubeconfig's proxy-url, or HTTPS_PROXY, names a SOCKS proxy, and only HTTP proxies are supported; "
            "run `kubectl proxy`, and use a kubeconfig whose server is http://127.0.0.1:8001"
        )


@contextmanager
def _logged_errors() -> Iterator[list[str]]:
    """Capture the errors that the client logs. It only logs a credential plugin's failure, and goes on anonymously."""
    failures: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and record.module == "kube_config":
            failures.append(record.getMessage())
            return False
        return True

    logging.root.addFilter(keep)
    try:
        yield failures
    finally:
        logging.root.removeFilter(keep)
