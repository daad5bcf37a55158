"""Taking a user's table into a study: as runs, as settings to predict at, or as candidates."""

from sondage.study.intake.columns import read_for
from sondage.study.intake.rows import read_candidates, read_settings
from sondage.study.intake.rules import intake

__all__ = ["intake", "read_candidates", "read_for", "read_settings"]
