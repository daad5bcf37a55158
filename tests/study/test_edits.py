import pytest

from sondage.errors import SondageError
from sondage.space import Categorical, Numeric
from sondage.study.definition import Definition, Response
from sondage.study.edits import Edits

FIRST = {"t": Numeric(0, 9, unit="h"), "s": Categorical(["a", "b"])}
CELLS = [(0, "t", 1.1), (0, "t", 2.0), (0, "s", "a"), (0, "s", "b"), (0, "y", 5.0)]


def version(responses=("y",), dropped=(), **changes):
    factors = {name: factor for name, factor in (FIRST | changes).items() if factor}
    return Definition(factors, responses, dropped=dropped)


def carried(*versions):
    edits = Edits([version(), *versions])
    edits.check(CELLS)
    return [edits.carry(*cell) for cell in CELLS]


def test_wider_ranges_new_levels_and_new_responses_change_no_value():
    wider = version(["z", "y"], t=Numeric(0, 99, unit="h"), s=Categorical(["c", "b", "a"]))
    assert carried(wider) == [cell[1:] for cell in CELLS]


@pytest.mark.parametrize(
    "edit, supply",
    [
        (version(t=None, time=Numeric(0, 9)), r'was = "t" under \[factors.time\]'),
        (version(t=None), r'dropped = \["t"\]'),
        (version(p=Numeric(0, 1)), "earlier_value"),
        (version(t=Numeric(0, 540, unit="min")), "from_unit = { h = "),
        (version(s=Categorical(["a", "c"])), r'renamed = { b = .*retired = \["b"\]'),
        (version(s=Numeric(0, 1)), "now takes numbers"),
        (version(["z"]), r'was = "y" under \[responses.z\]'),
        (version(t=Numeric(1, 9, unit="K", log=True, from_unit={"h": "x - 2"})), "log = true"),
    ],
)
def test_a_doubtful_edit_says_what_to_supply(edit, supply):
    with pytest.raises(SondageError, match=supply):
        carried(edit)
    assert Edits([version(), edit]).check([]) == []


def test_renames_chain_and_free_the_old_name():
    renamed = version(t=None, u=Numeric(0, 9, was="t"))
    assert carried(renamed, version(t=None, v=Numeric(0, 9, was="u")))[0] == ("v", 1.1)
    reused = version(t=Numeric(0, 1, earlier_value=0.5), u=Numeric(0, 9, was="t"))
    assert carried(renamed, reused)[0] == ("u", 1.1)
    assert Edits([version(), renamed, reused, reused]).carry(2, "t", 0.2) == ("t", 0.2)


def test_swapped_names_and_labels_are_swapped_once():
    names = version(t=Categorical(["a", "b"], was="s"), s=Numeric(0, 9, was="t"))
    assert carried(names, names)[1:3] == [("s", 2.0), ("t", "a")]
    labels = version(s=Categorical(["a", "b"], renamed={"a": "b", "b": "a"}))
    assert carried(labels, labels)[2:4] == [("s", "b"), ("s", "a")]


def test_units_convert_in_turn_and_a_wrong_multiplier_can_be_mended():
    wrong, right = (version(t=Numeric(0, 540, unit="min", from_unit={"h": k})) for k in (6, 60))
    assert carried(wrong, right, version(t=Numeric(0, 540, unit="min")))[0] == ("t", 66)
    assert carried(right, version(t=Numeric(0, 9999, unit="s", from_unit={"min": 60})))[0] == ("t", 3960)
    assert carried(wrong, version())[0] == ("t", 1.1)


def test_removing_a_unit_for_a_while_does_not_hide_its_change():
    with pytest.raises(SondageError, match="from_unit"):
        carried(version(t=Numeric(0, 9)), version(t=Numeric(0, 9, unit="min")))


def test_an_uncertainty_is_scaled_but_not_shifted():
    units = [Response(unit="°C"), Response(unit="°F", from_unit={"°C": "1.8 * x + 32"})]
    edits = Edits([version({"y": response}) for response in units])
    assert edits.carry(0, "y", 100) == ("y", 212) and edits.carry_sd(0, "y", 100, 1) == 1.8


def test_a_dropped_factor_comes_back_with_its_values():
    dropped = version(t=None, dropped=["t"])
    assert carried(dropped)[0] is None and carried(dropped, version())[0] == ("t", 1.1)
    assert "kept" in Edits([version(), dropped]).check(CELLS)[0]


def test_a_retired_level_keeps_its_runs():
    assert carried(version(s=Categorical(["a"], retired=["b"])))[3] == ("s", "b")


def test_an_earlier_value_follows_later_edits():
    added = version(p=Numeric(0, 5, unit="bar", earlier_value=1))
    later = version(q=Numeric(0, 500, unit="kPa", was="p", from_unit={"bar": 100}))
    assert Edits([version(), added, later]).earlier_values == {"q": 100}
    assert carried(added, later)[0] == ("t", 1.1)
