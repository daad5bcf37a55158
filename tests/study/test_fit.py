"""From a table to a model in one call."""

import numpy as np
import pandas as pd
import pytest

import sondage
from sondage import SondageError

LINE = pd.DataFrame({"x": [-2, -1, 0, 1, 2], "y": [-3.9, -2.1, 0, 1.9, 4.1]})


def parameters(study):
    (response,) = study.status().responses.values()
    return {name: (parameter.value, parameter.error) for name, parameter in response.parameters.items()}


@pytest.mark.parametrize(
    ("table", "sd", "errors"),
    [
        (LINE, None, (0.0516, 0.0365)),
        (LINE, {"y": 0.5}, (0.224, 0.158)),
        (LINE, {"y": "0.5"}, (0.224, 0.158)),
        (LINE.assign(u=0.5), {"y": "u"}, (0.224, 0.158)),
        (LINE.assign(y_sd=0.5), None, (0.224, 0.158)),
        (LINE.assign(run=[9, 9, 7, 1, 2], sample=list("vwxyz")), None, (0.0516, 0.0365)),
    ],
)
def test_a_line_has_the_textbook_errors_however_its_noise_is_given(table, sd, errors):
    found = parameters(sondage.fit(table, "y", model="a + b * x", sd=sd))
    assert found["a"] == pytest.approx((0, errors[0]), abs=5e-4)
    assert found["b"] == pytest.approx((2, errors[1]), abs=5e-4)


def test_a_percentage_is_a_share_of_each_value():
    table = LINE + 10
    relative = sondage.fit(table, "y", model="a + b * x", sd={"x": "1%", "y": "2%"})
    columns = sondage.fit(table.assign(x_sd=table.x / 100, y_sd=table.y / 50), "y", model="a + b * x")
    assert parameters(relative)["b"] == pytest.approx(parameters(columns)["b"])


def test_yorks_line_comes_out_as_published(reference_data):
    study = sondage.fit(
        reference_data / "eiv/pearson_york.csv", "y", sd={"x": "sx", "y": "sy"}, model="a + b*x"
    )
    assert parameters(study)["b"] == pytest.approx((-0.480533407, 0.0579850090), rel=1e-5)


def test_repeated_readings_give_the_noise_that_undoes_attenuation():
    rng = np.random.default_rng(0)
    true = rng.normal(size=400)
    table = pd.DataFrame({f"x{k}": true + rng.normal(0, 0.7, 400) for k in (1, 2)})
    table["y"] = 2 * true + rng.normal(0, 0.1, 400)
    study = sondage.fit(table, "y", {"x": ["x1", "x2"]}, sd={"y": 0.1}, model="a + b * x")
    assert study.runs.x_sd[0] == pytest.approx(0.7 / 2**0.5, rel=0.1)
    assert parameters(study)["b"][0] == pytest.approx(2, abs=0.15)


def test_by_default_the_factors_are_the_columns_that_could_be_settings(tmp_path):
    t = np.linspace(20, 80, 12)
    table = pd.DataFrame({"sample": [f"s{k}" for k in range(12)], "T (°C)": t, "gas": ["air", "argon"] * 6})
    study = sondage.fit(table.assign(**{"Rate [mol/s]": t**2, "rate_sd": 1.0}), "rate", study=tmp_path)
    definition = sondage.Study.open(tmp_path).definition
    assert definition.factors == {
        "T": sondage.Numeric(20, 80, unit="°C"),
        "gas": sondage.Categorical(["air", "argon"]),
    }
    assert definition.responses["rate"].unit == "mol/s"
    assert study.predict({"T": [50], "gas": ["air"]}).rate[0] == pytest.approx(2500, rel=0.01)
    assert study.suggest(2)["T"].between(20, 80).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"response": "z"}, "no column 'z'"),
        ({"factors": ["y"]}, "both a response and a factor"),
        ({"sd": {"x": -1}}, "sd must be"),
        ({"sd": {"x": "sx"}}, "no column 'sx'"),
        ({"sd": {"q": 1}}, "sd is given for 'q'"),
        ({"error": "typing"}, "'reading', 'setting'"),
        ({"model": "comittee"}, "Did you mean 'committee'"),
        ({"model": "a + b * X"}, "slip"),
        ({"model": "a + b * x", "start": {"c": 1}}, "start names 'c'"),
        ({"criterion": "best"}, "criterion"),
        ({"table": LINE[:1], "model": "a + b * x"}, "cannot be fitted"),
        ({"table": LINE.assign(y=None)}, "no number in the column 'y'"),
        ({"table": LINE[:0]}, "no rows"),
        ({"table": LINE.assign(x=[1, 2, "three", 4, 5])}, "row 2, column 'x'"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(options, message, tmp_path):
    with pytest.raises(SondageError, match=message):
        sondage.fit(**{"table": LINE, "response": "y", "study": tmp_path / "s"} | options)
    assert not (tmp_path / "s").exists()
