import gc
import io
import sys
from subprocess import CompletedProcess

import pytest

from schedaudit.cli.main import main
from tests.docs.manual import ROOT


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command's entry point in the repository's root. It runs in this process to save start-up time."""
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "FORCE_COLOR", "SCHEDAUDIT_DEBUG"):
        monkeypatch.delenv(name, raising=False)

    def schedaudit(*words, stdin="", **environment):
        command = ["schedaudit", *map(str, words)]
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ending:
            patch.setattr(sys, "argv", command)
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
            for name, value in environment.items():
                patch.setenv(name, value)
            main()
        done = CompletedProcess(command, ending.value.code, *capsys.readouterr())
        assert "internal error" not in done.stderr
        return done

    threshold = gc.get_threshold()
    yield schedaudit
    gc.set_threshold(*threshold)
    gc.unfreeze()
