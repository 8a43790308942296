"""On an operator's PYTHONPATH, this module makes a rule or the whole audit raise while a file names it."""

import os
import sys
from pathlib import Path


def sabotage(owner, method, part):
    original, switch = getattr(owner, method), Path(os.environ["SABOTAGE_SWITCH"])

    def call(*arguments):
        if switch.exists() and switch.read_text() == part:
            raise RuntimeError("sabotaged")
        return original(*arguments)

    setattr(owner, method, call)


if "schedaudit.controller.worker.main" in sys.orig_argv:
    from schedaudit.engine.evaluation.evaluator import Evaluator
    from schedaudit.rules import RULES

    sabotage(RULES["repelled-label"], "summary", "rule")
    sabotage(Evaluator, "run", "audit")
