import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.manual import ROOT


@pytest.fixture
def run(tmp_path):
    """Runs the installed command in the repository's root. No run may end in a traceback."""

    def schedaudit(*words, stdin="", **environment):
        done = subprocess.run(
            [Path(sys.executable).with_name("schedaudit"), *map(str, words)],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=ROOT,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), **environment},
        )
        assert "Traceback" not in done.stderr
        assert "internal error" not in done.stderr
        return done

    return schedaudit
