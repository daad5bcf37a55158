"""The default model: a committee of kernel networks."""

from sondage.models.committee.model import Committee
from sondage.models.committee.outliers import fit_committee

__all__ = ["Committee", "fit_committee"]
