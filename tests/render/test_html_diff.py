"""These tests render a patch as a diff."""

import pytest

import schedaudit
from schedaudit.api.findings import Patch
from schedaudit.render.html import patch_diff
from tests.render.helpers import ref
from tests.sources.helpers import DEPLOYMENT, write

POD = "/spec/template/spec"
DOWN_TO_POD = "  spec:\n    template:\n      spec:\n"


@pytest.mark.parametrize(
    ("operation", "diff"),
    [
        ({"op": "replace", "path": "/spec/replicas", "value": 1}, "  spec:\n-   replicas: 2\n+   replicas: 1"),
        (
            {"op": "add", "path": f"{POD}/tolerations", "value": [{"key": "gpu", "value": "yes"}]},
            DOWN_TO_POD + "+       tolerations:\n+       - key: gpu\n+         value: 'yes'",
        ),
        (
            {"op": "replace", "path": f"{POD}/containers/0/resources/requests/cpu", "value": "100m"},
            DOWN_TO_POD
            + "        containers:\n        - name: main\n          resources:\n            requests:\n"
            + "-             cpu: 500m\n+             cpu: 100m",
        ),
        ({"op": "remove", "path": "/spec/absent"}, "  the: snippet"),
    ],
)
def test_a_diff_shows_the_old_and_new_lines_under_their_keys(operation, diff, tmp_path):
    patch = Patch(**ref("web").model_dump(), patch=[operation], snippet="the: snippet")
    lines = patch_diff(patch, schedaudit.load(write(tmp_path, DEPLOYMENT)))
    assert "\n".join(f"{mark} {text}" for mark, text in lines) == diff
