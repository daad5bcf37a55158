import json
import re

import numpy as np
import pytest

from sondage import limits
from sondage.errors import SondageError
from sondage.space import Categorical, Numeric
from sondage.study.definition import Definition, Response
from sondage.study.definition_text import TEMPLATE

BASE = "[responses.y]\n[factors.time]\nlow = 1\nhigh = 9\n"


def test_every_commented_key_of_the_template_is_valid():
    text = re.sub(r"(?m)^# (\w+ = )", r"\1", TEMPLATE).replace(
        'model = "committee"', 'model = "a * time / b"'
    )
    assert Definition.from_toml(text).responses["yield"].start == {"a": 90, "b": 2}
    assert Definition.from_toml(TEMPLATE).space().names == ("temperature", "time", "solvent")


def test_a_definition_survives_toml_and_json():
    levels = ["None", "007", "=1+1", "<b>", 'a "b" \\ \x7f', "é😀"]
    made = Definition(
        {
            "T (°C)": Numeric(
                np.float32(0.1), np.int64(9), np.float64(0.1), sd="2 %", log=np.True_, unit="°C"
            ),
            "z.s": Categorical(np.array(levels), retired=["old"], renamed={"a b": "007"}),
            "n": Categorical(np.array([5, 1, 2]), from_unit={"µm": "x / 1000"}),
            "on": Categorical([True, False], earlier_value=False),
        },
        {"y": Response(sd=0, low=0, target=np.float64(1e-7), model="a * `T (°C)`", start={"a": np.int8(2)})},
        ["`T (°C)` + n <= 8"],
        seed=np.int64(7),
    )
    for copy in Definition.from_toml(made.to_toml()), Definition.from_json(made.to_json()):
        assert list(copy.factors.items()) == list(made.factors.items())
        assert (copy.responses, copy.constraints, copy.seed) == (made.responses, made.constraints, 7)
    assert made.factors["T (°C)"].low == 0.1 and made.factors["z.s"].levels == tuple(levels)
    assert made.responses["y"].sd_at([3.0]) == 0 and made.factors["T (°C)"].sd_at([-50.0]) == 1


def test_only_the_meaning_counts():
    same = "seed = 0\n[factors.time] # hours\nhigh = 9.0\nlog = false\nlow = 1e0\n[responses.y]"
    assert Definition.from_toml(same).to_json() == Definition.from_toml(BASE).to_json()
    assert Definition.from_toml(BASE + "step = 1") != Definition.from_toml(BASE)
    assert json.loads(Definition({"x": Numeric(0, 1)}, ["b", "a"]).to_json())["responses"] == {
        "b": {},
        "a": {},
    }


@pytest.mark.parametrize(
    "text, message",
    [
        (BASE + "stpe = 1", r"\[factors.time\] The key 'stpe' is unknown. Did you mean 'step'"),
        (BASE + "max = 1", "Did you mean 'high'"),
        ("sede = 1\n" + BASE, "Did you mean 'seed'"),
        (BASE + "constraints = []", "Move it above the first"),
        (BASE + "levels = [1]", "low cannot be used with levels"),
        (BASE.replace("9", "0"), r"low \(1\) is above high \(0\)"),
        (BASE.replace("9", "inf"), "high must be a finite number"),
        (BASE.replace("9", '"9"'), "without quotes"),
        (BASE.replace("high = 9", ""), "both low and high"),
        (BASE.replace("1", "0") + "log = true", "above 0"),
        (BASE + "step = 10", "wider than the range"),
        (BASE + "step = 0", "above 0"),
        (BASE + "sd = -1", "0 or more"),
        (BASE + 'error = "settings"', "Did you mean 'setting'"),
        (BASE + "step = 0,5", "line 5.*decimals with a point"),
        (BASE + "step = 0,5\n", "line 5.*decimals with a point"),
        (BASE + "sd = 2%\n", "percentage in quotes"),
        (BASE + "unit = h\n", "text in quotes"),
        (BASE + "step =\u00a01\n", "line 5.*no-break space"),
        (BASE + "\u200bstep = 1\n", "line 5.*zero width space"),
        (BASE + "step = 1e-320\n", "step .* is too fine"),
        (BASE.replace("9", "1e200"), "high is too large"),
        (BASE.replace("1", "0").replace("9", "5e-324"), "too small"),
        (BASE.replace("1", "5e-324") + "log = true", "too small"),
        pytest.param(BASE + "unit" + ".a" * 2000 + " = 1", "far too long", id="deep key"),
        pytest.param(BASE + "unit = 0x" + "f" * 4000, "far too long", id="huge number"),
        ('candidates = "data\\table.csv"\n' + BASE, "path with /"),
        (BASE + "log = True\n", "lower case"),
        (BASE + "[factors.débit]\n", "name in quotes"),
        (BASE + "[factors.time]\n", "only once"),
        (BASE + '[factors.s]\nlevels = ["a", "a"]', "listed twice"),
        (BASE + "[factors.s]\nlevels = []", "levels must list"),
        (BASE + '[factors.s]\nlevels = "ab"', "must be a list"),
        (BASE + '[factors.s]\nlevels = ["a"]\nsd = 1', "all numbers"),
        (BASE + "[responses.note]", "'note' cannot be a name"),
        (BASE + "[responses.time_sd]", "uncertainty of 'time'"),
        (BASE + "[responses.time]", "both a factor and a response"),
        (BASE + "[responses.z]\ntarget = 0", "above 0"),
        (BASE + '[responses.z]\nmodel = "comittee"', "Did you mean 'committee'"),
        (BASE + '[responses.z]\nmodel = "a * tiem"', r"\[responses.z\].*slip for time"),
        (BASE + '[responses.z]\nmodel = "a * time"\nstart = {b = 1}', "parameters are a"),
        (BASE.replace("[responses.y]", ""), "no responses"),
        ('strategy = "comitee"\n' + BASE, "Did you mean 'committee'"),
        ("seed = 1.5\n" + BASE, "whole number"),
        ('constraints = ["tme <= 3"]\n' + BASE, "Did you mean 'time'"),
        ('constraints = ["time + 3"]\n' + BASE, "needs <=, >= or =="),
        ('constraints = ["s <= 3"]\n' + BASE + '[factors.s]\nlevels = ["a"]', "not numbers"),
    ],
)
def test_a_mistake_gets_a_message_naming_the_file_and_cause(text, message, tmp_path):
    (path := tmp_path / "study.toml").write_text(text, encoding="utf-8")
    with pytest.raises(SondageError, match=f"study.toml: .*{message}"):
        Definition.read(path)


@pytest.mark.parametrize(
    "limit, text",
    [
        ("QUANTITIES", BASE + "[responses.z]"),
        ("LEVELS", BASE + '[factors.s]\nlevels = ["a"]\nretired = ["b"]'),
        ("CONSTRAINTS", 'constraints = ["2 <= time <= 3"]\n' + BASE),
        ("DEFINITION_LENGTH", BASE),
    ],
)
def test_a_definition_over_a_limit_is_refused(monkeypatch, limit, text):
    Definition.from_toml(text)
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(SondageError, match=r"\b1 (or fewer|values|constraints|characters)"):
        Definition.from_toml(text)


def test_a_constraint_too_large_to_compute_with_is_refused():
    with pytest.raises(SondageError, match="too large"):
        Definition.from_toml('constraints = ["time * 1e308 <= 1"]\n' + BASE).space()


def test_a_file_saved_by_notepad_is_read_or_explained(tmp_path):
    (path := tmp_path / "study.toml").write_text(TEMPLATE, encoding="utf-8-sig", newline="\r\n")
    assert Definition.read(path) == Definition.from_toml(TEMPLATE)
    path.write_text(TEMPLATE, encoding="cp1252")
    with pytest.raises(SondageError, match="encoding UTF-8"):
        Definition.read(path)
