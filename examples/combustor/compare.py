"""The true error of the study in this folder, beside that of a space-filling design of as many runs."""

from pathlib import Path

import numpy as np
import pandas as pd
from combustor import emissions

import sondage


def simulated(settings):
    def one(row):
        try:
            return {name: value for name, value in emissions(**row).items() if name in names}
        except RuntimeError:
            return dict.fromkeys(names, np.nan)

    return pd.DataFrame(map(one, settings.to_dict("records")))


study = sondage.Study.open(Path(__file__).parent)
factors, names = study.definition.factors, list(study.definition.responses)

rival = sondage.Study(factors, study.definition.responses, strategy="space-filling")
plan = rival.suggest(len(study.runs))
rival.record(plan.join(simulated(plan[list(factors)])))

test = pd.DataFrame(study.space.decode(study.space.sample(400, np.random.default_rng(1))))
truth = simulated(test).dropna()
print(f"Relative error at the {len(truth)} of {len(test)} test points where the flame holds:")
for label, each in (("Sondage", study), ("space-filling", rival)):
    error = (each.predict(test.loc[truth.index])[names] / truth - 1).abs()
    figures = [
        f"{n} RMS {np.sqrt((error[n] ** 2).mean()):.1%}, median {error[n].median():.2%}" for n in names
    ]
    print(f"{label:14}{each.status().runs['done']:4} results; {'; '.join(figures)}")
