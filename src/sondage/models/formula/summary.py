"""What a formula's fit has to say, doubts included."""

import math
from dataclasses import dataclass

from sondage.models.contract import Criterion


@dataclass(frozen=True)
class Parameter:
    name: str
    value: float
    error: float | None  # the standard error; None when the data cannot identify the parameter

    def rounded(self) -> tuple[str, str]:
        """The error to three digits, and the value to the same place or to six digits if that is finer."""
        if self.error is None:
            return f"{self.value:.6g}", "unknown"
        if abs(self.value) < 1e-6 * self.error:
            return "0", f"{self.error:.3g}"
        finer = math.log10(abs(self.value) / self.error) if self.error else 0
        return f"{self.value:.{min(max(6, math.ceil(finer) + 3), 12)}g}", f"{self.error:.3g}"


@dataclass(frozen=True)
class Summary:
    formula: str
    criterion: Criterion
    parameters: tuple[Parameter, ...]
    correlations: tuple[tuple[str, str, float], ...]  # the strong ones, strongest first
    chi_square: float | None  # None when the noise was estimated from the residuals
    dof: int
    residual_sd: float | None  # the estimated noise on the response, when it was not declared
    scaled: bool  # whether the errors follow the residuals and not the declared noise
    converged: bool
    remarks: tuple[str, ...]

    def __str__(self) -> str:
        table = [("parameter", "value", "standard error"), *((p.name, *p.rounded()) for p in self.parameters)]
        first, second = (max(len(row[k]) for row in table) for k in (0, 1))
        lines = [f"{self.formula}   ({self.criterion} criterion)"]
        lines += [f"  {name:<{first}}  {value:>{second}}  {error:>14}" for name, value, error in table]
        lines += [f"  Correlation of {a} and {b}: {r:+.4f}" for a, b, r in self.correlations]
        if self.chi_square is not None:
            lines.append(f"  Chi-square {self.chi_square:.5g} on {self.dof} degrees of freedom.")
        if self.residual_sd is not None:
            lines.append(f"  Residual sd {self.residual_sd:.4g} on {self.dof} degrees of freedom.")
        return "\n".join([*lines, *(f"  {remark}" for remark in self.remarks)])
