import numpy as np
import pytest

from sondage import Response, Study
from sondage.expression import parse


@pytest.fixture(scope="session")
def known():
    """A study whose models are right: each response is a given formula, times a fitted 1."""

    def known(factors, formulas, constraints=(), n=20, sd=1e-4, **options):
        responses = {
            name: Response(model=f"gain * ({text})", start={"gain": 1}, sd=sd)
            for name, text in formulas.items()
        }
        study = Study(factors, responses, constraints, strategy="random", **options)
        runs = study.space.decode(study.space.sample(n, np.random.default_rng(0)))
        study.record(runs | {name: parse(text, factors).evaluate(runs) for name, text in formulas.items()})
        return study

    return known


@pytest.fixture(scope="session")
def mixed():
    """A committee's study of y = 2 a + 3 [lot is 007] + log10(flow), with levels that look like code."""
    from sondage import Categorical, Numeric

    factors = {
        "T (°C)": Numeric(0, 1, unit="<i>K</i>"),
        "flow rate": Numeric(0.1, 10, log=True, unit="$/%{x}$"),
        "</script>": Categorical(["None", "007", "<b>", "=1+1", "a; touch x", "+", "NA"]),
    }
    study = Study(factors, {"lambda": Response(unit="<u>", sd=0.01, target=0.001)}, strategy="space-filling")
    for n in (21, 7):
        plan = study.suggest(n)
        y = 2 * plan["T (°C)"] + 3 * (plan["</script>"] == "007") + np.log10(plan["flow rate"])
        study.record(plan.assign(**{"lambda": y}))
    return study
