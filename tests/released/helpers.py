"""Runs the product, and compares what it offers with what was released."""

import gc
import io
import json
import os
import sys
import threading
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import EntryPoint
from pathlib import Path
from subprocess import CompletedProcess
from tomllib import loads
from unittest import mock

import msgspec
import yaml

from schedaudit.controller.common import client

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PROJECT = loads((ROOT / "pyproject.toml").read_text())["project"]
SNAPSHOTS = sorted((HERE / "stored/snapshots").iterdir())

SETS = {"enum", "choices", "flags", "shortNames", "categories", "required"}
"""Lists under these keys may gain members. Any other list of plain values must stay as it is."""
_CLEARED = ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "NO_COLOR", "FORCE_COLOR", "SCHEDAUDIT_DEBUG")


def read(path):
    text = (HERE / path).read_text()
    return json.loads(text) if str(path).endswith(".json") else yaml.safe_load(text)


def losses(released, today, path=""):
    """Names everything in `released` that `today` lacks or has changed."""
    if isinstance(released, dict) and isinstance(today, dict):
        lost = [f"{path}/{key} is gone" for key in released if key not in today]
        kept = [key for key in released if key in today]
        return lost + [line for key in kept for line in losses(released[key], today[key], f"{path}/{key}")]
    if isinstance(released, list) and isinstance(today, list):
        if path.rpartition("/")[2] in SETS:
            return [f"{path} has lost {member!r}" for member in released if member not in today]
        if len(released) == len(today):
            pairs = enumerate(zip(released, today, strict=True))
            return [line for index, pair in pairs for line in losses(*pair, f"{path}/{index}")]
    elif released == today and isinstance(released, bool) == isinstance(today, bool):
        return []
    return [f"{path} was {released!r}, and is {today!r}"]


def resolve(reference):
    """Imports `module:name`."""
    return EntryPoint("", reference, "").load()


def run(*words, stdin="", **environment):
    """Runs the console script in this folder. Doing so in this process spares its start-up."""
    command = ["schedaudit", *map(str, words)]
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    kept = {name: value for name, value in os.environ.items() if name not in _CLEARED}
    threshold, status = gc.get_threshold(), 0
    with (
        chdir(HERE),
        mock.patch.dict(os.environ, kept | {"KUBECONFIG": "no-kubeconfig"} | environment, clear=True),
        mock.patch.multiple(sys, argv=command, stdin=io.TextIOWrapper(io.BytesIO(stdin.encode()))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            resolve(PROJECT["scripts"]["schedaudit"])()
        except SystemExit as ending:
            status = ending.code
        finally:
            gc.set_threshold(*threshold)
            gc.unfreeze()
    done = CompletedProcess(command, status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert "internal error" not in done.stderr, done.stderr
    return done


class Client(client.Client):
    """This client finds the given objects by name, and records writes instead of sending them."""

    def __init__(self, *objects):
        super().__init__(None)
        self.objects = {each["metadata"]["name"]: each for each in objects}
        self.written = []

    async def find(self, kind, namespace, name):
        return self.objects.get(name)

    async def _request(self, method, path, body):
        body = json.loads(msgspec.json.encode(body))
        if method == "PATCH":  # Only Events are patched, when they are refreshed.
            body = {"kind": "Event", "metadata": {}} | body
        body["metadata"]["resourceVersion"] = "1"
        self.written.append(body)
        return body


@contextmanager
def receiver():
    """Gives the URL of a server on loopback, and a list of the headers and body of each request to it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server, mock.patch.dict(os.environ, no_proxy="127.0.0.1"):
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
            thread.join()
