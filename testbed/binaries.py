"""This module downloads programs from conda-forge into a cache folder, once."""

import asyncio
import fcntl
import os
import platform
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler

from testbed.errors import ProgramUnavailable

RELEASES = {"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
NEWEST = "1.34.3"

_PACKAGES = {
    "etcd": "etcd",
    "helm": "kubernetes-helm",
    "kubectl": f"kubernetes-client=={NEWEST}",
}
# Each entry lists the package, and then the program's other names.
_DEBIAN_PACKAGES = {
    "promtool": ["prometheus"],
    "alertmanager": ["prometheus-alertmanager", "prometheus-alertmanager"],
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
}
_STILL_WORKS = "The schedaudit command still works, on files and on your own cluster, and so does `make test-unit`."


def cache_folder() -> Path:
    if chosen := os.environ.get("SCHEDAUDIT_TESTBED_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "schedaudit-testbed"


def release(version: str | None = None) -> str:
    """Return the full release for a version such as 1.33. The default is KUBERNETES_VERSION, or else the newest."""
    version = version or os.environ.get("KUBERNETES_VERSION") or NEWEST
    return RELEASES.get(version, version)


def kubernetes_server(name: str, version: str | None = None) -> Path:
    """Return the path of kube-apiserver, kube-scheduler or kube-controller-manager."""
    return _fetched(name, f"kubernetes-server=={release(version)}")


def fetch(name: str) -> Path:
    """Return the path of conda-forge's etcd, kubectl or helm, even if another one is installed."""
    return _fetched(name, _PACKAGES[name])


def find(name: str) -> Path:
    """Return the path of the installed promtool, alertmanager or chromium, which conda-forge does not have."""
    package, *other_names = _DEBIAN_PACKAGES[name]
    for candidate in (name, *other_names):
        if installed := shutil.which(candidate):
            return Path(installed)
    raise ProgramUnavailable(f"{name} is not on PATH (on Debian: apt-get install {package})")


def _fetched(name: str, spec: str) -> Path:
    cache = cache_folder()
    prefix = cache / re.sub(r"=+", "-", spec)
    complete = prefix / ".complete"
    if not complete.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                _install(spec, prefix, cache)
                complete.touch()
    path = prefix / "bin" / name
    if not path.exists():
        raise ProgramUnavailable(f"conda-forge's {spec} holds no {name}.")
    return path


def _install(spec: str, prefix: Path, cache: Path) -> None:
    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)

    print(f"Fetching {spec} from conda-forge into {cache} (once)", file=sys.stderr, flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        # This needs its own thread, because the caller may already be running an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, solve_and_install()).result()
    except Exception as error:  # rattler's errors share no base class.
        raise ProgramUnavailable(
            f"Could not get {spec} from conda-forge for {platform.system()} {platform.machine()}: "
            f"{str(error).strip()}\n{_STILL_WORKS}"
        ) from error
