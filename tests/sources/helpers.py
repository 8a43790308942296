"""These helpers build input files and read them."""

import json

import pytest
import yaml

from schedaudit.errors import SourceError
from schedaudit.snapshot.encode import encode
from schedaudit.sources.files import read_files
from testbed import RECORDINGS

INCIDENT = RECORDINGS / "cases" / "shared-label-repelled" / "cluster.yaml"
ITEMS = yaml.load(INCIDENT.read_text(), yaml.CSafeLoader)["items"]

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: example.com/web:1
        resources:
          requests:
            cpu: 500m
"""


def as_list(items, kind="List", api_version="v1"):
    return {"apiVersion": api_version, "kind": kind, "metadata": {}, "items": items}


def write(folder, content, name="input.yaml"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def read(folder, content, name="input.yaml"):
    return read_files([write(folder, content, name)])


def contents(snapshot):
    return {obj.ref: encode(obj) for obj in snapshot.objects()}


def error_of(folder, content, name="input.yaml"):
    with pytest.raises(SourceError) as caught:
        read(folder, content, name)
    return str(caught.value).replace(f"{folder}/", "")


def warnings(folder, content):
    return [warning.replace(f"{folder}/", "") for warning in read(folder, content).coverage.warnings]
