"""On an operator's PYTHONPATH, this module breaks or holds up a part of the audit while a file names that part."""

import math
import os
import sys
import time
from pathlib import Path


def is_named(part):
    try:
        return Path(os.environ["SABOTAGE_SWITCH"]).read_text() == part
    except FileNotFoundError:
        return False


def sabotage(owner, method, part):
    original = getattr(owner, method)

    def call(*arguments):
        if is_named(part):
            raise RuntimeError("sabotaged")
        return original(*arguments)

    setattr(owner, method, call)


def hold_up_fixes(search_class):
    original = search_class.advance

    def advance(search, work=math.inf):
        while any(is_named(f"the fixes of {finding.victim.name}") for finding in search.findings()):
            time.sleep(0.05)
            if work < math.inf:
                return False
        return original(search, work)

    search_class.advance = advance


if "schedaudit.controller.worker.main" in sys.orig_argv:
    from schedaudit.engine.evaluation.evaluator import Evaluator
    from schedaudit.engine.verification.fix_search import FixSearch
    from schedaudit.rules import RULES

    sabotage(RULES["repelled-label"], "summary", "rule")
    sabotage(Evaluator, "run", "audit")
    hold_up_fixes(FixSearch)
