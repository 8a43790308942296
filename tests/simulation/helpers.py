"""The comparisons with the exact mode share this."""

from schedaudit.engine.evaluation.coverage_warnings import TIES_CUT


def without_warnings_about_ties(result):
    """The exact mode has no budget of work for ties, and so never says that it has run out."""
    return result.model_copy(
        update={
            "warnings": [text for text in result.warnings if not text.endswith(TIES_CUT)],
            "warning_subjects": {text: each for text, each in result.warning_subjects.items() if TIES_CUT not in text},
        }
    )
