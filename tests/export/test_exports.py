"""Every export, run as its user would run it, against the model that it came from."""

import shutil
import subprocess
import sys
import warnings
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from benchmarks import exports
from sondage import Categorical, Numeric, Response, SondageError, Study
from sondage.cli import main
from sondage.export import FORMATS, Contents, Output, render, trace
from sondage.expression import FUNCTIONS, parse
from sondage.models.committee import Committee
from sondage.models.committee.members import HUMBLE, MEMBERS
from sondage.models.contract import Data, LeftOut
from sondage.models.formula.network import Formula
from sondage.models.kernel import maps, shapes
from sondage.models.kernel.learner import Learner
from sondage.models.kernel.terms import Mapped, Radial
from sondage.models.noisy import committee as noisy_committee
from sondage.models.parametric import NetworkModel, Scaled
from sondage.models.perceptron import ACTIVATIONS, Perceptron
from sondage.models.rbf import network as rbf_network
from sondage.space import Space

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
needs_calc = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
LANGUAGES = ["python", pytest.param("c", marks=needs_gcc), pytest.param("xlsx", marks=needs_calc)]

LEVELS = ["None", "NA", "007", "7", "+", "=1+1", "<b>", "a; touch x", "Co", "CO", "*", "<r>x</r>"]
LEVELS += ['*/ "q" \\', "??/", "'''\"\"\"", "$x {0} @"]
NUMBERS = ["E", "lambda", "flow rate", "flow_rate", "T (°C)", "x1", "x10", "µ", "int", "table"]
MIXED = {"a": Numeric(-3, 5), "kind": Categorical(["p", "q", "r"]), "b": Numeric(0.01, 10, log=True)}
UNSEEN = LeftOut(np.array([0.0, 1.0]), np.ones(2), np.empty(0, int))


@dataclass
class Case:
    """Something to export, some settings, and what should be found there."""

    write: object
    space: Space
    x: np.ndarray
    y: np.ndarray
    spread: np.ndarray

    @property
    def table(self):
        return pd.DataFrame(self.space.decode(self.x))


def points(space, n):
    """Feasible runs, then as many over the whole box and a little beyond it."""
    rng, axes = np.random.default_rng(5), space.axes
    x = Space(space.factors).sample(n, rng)
    x = axes.from_unit(axes.to_unit(x) * np.where(axes.numeric, 1.1, 1))
    return np.vstack([space.sample(n // 2, rng), x[n // 2 :]])


def of_study(study, n=1000):
    x, names = points(study.space, n), list(study.definition.responses)
    y = study.predict(pd.DataFrame(study.space.decode(x)))[names].to_numpy()
    spread = np.array([study.model(name).spread for name in names])
    return Case(lambda path, rows: study.export(path, rows=rows), study.space, x, y, spread)


def of_models(space, models, x):
    subject = Contents("test", space, [Output(f"y{k}", model) for k, model in enumerate(models)])
    formats = {suffix: format for format, suffix in FORMATS.items()}

    def write(path, rows):
        path.write_bytes(render(subject, formats[path.suffix], path.stem, rows))

    y = np.column_stack([model.mean(x) for model in models])
    return Case(write, space, x, y, np.nanstd(np.where(np.isfinite(y), y, np.nan), axis=0))


def members(factors, field=None):
    """Each member as a committee of its own, trained a little, on responses that rise and that fall."""
    space, rng, models = Space(factors), np.random.default_rng(0), []
    x = space.sample(20, rng)
    v = space.axes.embed(x)
    y = np.exp(np.sin(v @ rng.normal(size=v.shape[1])) + rng.normal(0, 0.02, len(x)))
    for k, (kind, term) in enumerate(
        field or [*MEMBERS, *HUMBLE, *(("plain", term) for term in noisy_committee.SPARE)]
    ):
        data = Data(x, y * (-1) ** k, space.axes, np.full(len(x), np.nan))
        (learner := Learner(term, kind, data, rng, len(x))).descent.advance(6)
        models.append(Committee((learner.learned().member,), np.ones(1), UNSEEN))
    return of_models(space, models, points(space, 30))


def as_model(network, weights):
    rest = dict.fromkeys(["root", "precision", "inputs"], np.empty(0))
    return NetworkModel(network=network, weights=weights, left_out=UNSEEN, excess=0.0, exact=False, **rest)


def networks():
    space, rng = Space(MIXED), np.random.default_rng(0)
    inner = [(Perceptron(3, activation), 27) for activation in ACTIVATIONS]
    for shape in rbf_network.SHAPES:
        fixed = rbf_network.RadialNetwork(rng.normal(size=(4, 5)), 1 + rng.random(4), rng.random(5), shape)
        inner += [(fixed, 5), (replace(fixed, linear=False), 29), (rbf_network.Smoothed.of(fixed), 5)]
    models = [as_model(Scaled(each, space.axes, 3.0, 2.0), rng.normal(size=size)) for each, size in inner]
    return of_models(space, models, points(space, 30))


def formulas():
    texts = [f"{name}(u, v)" if count == 2 else f"{name}(u)" for name, count in FUNCTIONS.items()]
    texts += [
        "-u^2",
        "(-u)^3",
        "2^-u",
        "u^v",
        "u - (v - 1)",
        "u / (v * 3)",
        "u / v / 3",
        "1 - -2 * u",
        "-(u + v)",
    ]
    texts += ["u - (-v + 2)", "expm1(u * 1e-12)", "log1p(u * 1e-12)", "min(sqrt(u), v)", "u * -v - -u / v"]
    # These pass through infinity on the way to a number.
    texts += [
        "1 / (1 + (0.5 / u)^2)",
        "1 / (1 + exp(2000 * u))",
        "exp(-1 / u^2)",
        "1 / (1 + exp(-2 * log(u)))",
    ]
    space = Space({"u": Numeric(-1, 1), "v": Numeric(-2, 2)})
    models = [as_model(Formula(parse(text), space.names, ()), np.empty(0)) for text in texts]
    return of_models(space, models, np.vstack([[0, 0], [0, 1], [-0.5, 2], points(space, 30)]))


def awkward_study():
    factors = {name: Numeric(1, 2, unit="*/ µm") for name in NUMBERS} | {"=kind": Categorical(LEVELS)}
    factors |= {"held": Categorical([5]), "on": Categorical([True, False]), "only": Categorical(["it"])}
    line = " + ".join(f"k{k} * `{name}`" for k, name in enumerate(NUMBERS))
    responses = {"=A1 */": Response(model=line, unit='"'), "class": Response(model="rbf")}

    def function(table, rng):
        y = table[NUMBERS].to_numpy() @ np.arange(1, 11) + rng.normal(0, 0.1, len(table))
        return {"=A1 */": y, "class": table["=kind"].map(LEVELS.index) + 9 * table["on"].astype(float)}

    return exports.measured(factors, responses, function, 40, ["`flow rate` + E <= lambda + x10 + x1 / 9"])


def blend():
    factors = {"a": Numeric(0, 1), "b": Numeric(0, 1), "c": Numeric(0.01, 1, log=True)}
    space = Space(factors, ["a + b + c == 1", "0.05 < sqrt(a) * c < 0.3"])
    x = space.sample(60, rng := np.random.default_rng(0))
    x = np.vstack(
        [x, np.abs(x + rng.normal(0, 0.01, x.shape)), [0, 0.5, 0.5], [-0.1, 0.6, 0.5], [0.25, 0.65, 0.1]]
    )
    return of_models(space, [as_model(Formula(parse("a"), space.names, ()), np.empty(0))], x)


@dataclass(frozen=True)
class Novel(maps.Bend):
    def __call__(self, theta, v, layout):
        out = np.arcsinh(np.clip(v, -1.05, 1.05) * np.exp(theta)) + np.square(v).sum(axis=1, keepdims=True)
        out += np.einsum("ij,j->ij", np.abs(v) * (v > 0), theta)
        return out, lambda g: (0 * theta, g)


def wendland(r2):
    value = np.maximum(1 - np.sqrt(r2) / 3, 0) ** 6 * (2 * np.sqrt(r2) + 1)
    return value, value, -1.0


def few(y):
    """So few runs, or such equal ones, that the model is a constant."""
    study = Study({"x": Numeric(0, 4), "held": Numeric(2, 2)}, ["y"])
    study.record({"x": range(len(y)), "held": [2] * len(y), "y": y})
    return replace(of_study(study, 10), spread=np.ones(1))


CASES = {
    "committee": lambda: of_study(exports.reactor(runs=24)),
    "rbf": lambda: of_study(exports.reactor("rbf", 24)),
    "formula": lambda: of_study(exports.reactor("formula", 24)),
    "every_member": lambda: members(MIXED),
    "every_member_on_one_number": lambda: members({"a": MIXED["a"]}),
    "every_member_on_levels": lambda: members({"kind": MIXED["kind"], "on": Categorical([True, False])}),
    "every_network": networks,
    "every_function": formulas,
    "awkward_names": lambda: of_study(awkward_study(), 60),
    "blend": blend,
    "a_map_and_a_shape_never_described": lambda: members(
        MIXED, [("plain", Mapped(Novel(), Radial("wendland")))]
    ),
    "one_run": lambda: few([3.0]),
    "equal_runs": lambda: few([3.0] * 5),
}


@pytest.fixture(scope="module")
def cases():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(shapes.SHAPES, "wendland", wendland)
        yield {name: make() for name, make in CASES.items()}


@pytest.fixture(scope="module")
def sheets(cases, tmp_path_factory):
    """Every case's workbook, with its last settings in the form too. LibreOffice is started once."""
    folder = tmp_path_factory.mktemp("sheets")
    for name, case in cases.items():
        rows = (
            case.table.astype(object)
            .map(lambda cell: str(cell) if isinstance(cell, bool) else cell)
            .to_numpy()
        )
        case.write(folder / f"{name}.xlsx", len(rows))
        exports.type_in(folder / f"{name}.xlsx", rows, rows[-1])
    cases["rbf"].write(folder / "slips.xlsx", len(SLIPS))
    exports.type_in(folder / "slips.xlsx", [row for row, _ in SLIPS])
    names = [*cases, "slips"]
    return dict(
        zip(
            names, exports.recalculate([folder / f"{n}.xlsx" for n in names], folder / "profile"), strict=True
        )
    )


def run(case, language, folder):
    """The predictions at the case's settings, and whether each is said to be in the region."""
    case.write(path := folder / f"model{FORMATS[language]}", 1)
    if language == "c":
        y, status = exports.load_c(path)(case.x, case.y.shape[1])
        assert (status >= 0).all()
        return y, status == 0
    module = exports.load_python(path)
    with warnings.catch_warnings(action="ignore", category=module.ExtrapolationWarning):
        return pd.DataFrame(module.predict(**case.table)).to_numpy(), module.inside(case.table)


def assert_agrees(case, y):
    defined = np.isfinite(case.y)
    assert (np.isfinite(y) == defined).all(), np.argwhere(np.isfinite(y) != defined)
    gaps = np.abs(np.where(defined, y, 0) - np.where(defined, case.y, 0)).max(axis=0) / case.spread
    assert (gaps <= 1e-6).all(), gaps


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", CASES)
def test_an_export_predicts_as_the_model_does_and_knows_its_region(name, language, cases, tmp_path, request):
    case = cases[name]
    if language == "xlsx":
        y, verdicts = exports.results(
            request.getfixturevalue("sheets")[name][1], *map(len, (case.x.T, case.y.T))
        )
        inside = np.array([verdict == "Inside the valid region" for verdict in verdicts])
        assert all(verdict.startswith(("Inside", "Extrapolated: ")) for verdict in verdicts)
    else:
        y, inside = run(case, language, tmp_path)
    assert_agrees(case, y)
    assert (inside == case.space.contains(case.x)).all()


def test_the_settings_reach_the_limits_and_both_sides_of_the_constraints(cases):
    assert 100 in cases["rbf"].y[:, 0] or 0 in cases["rbf"].y[:, 0]
    assert 0.2 < cases["blend"].space.contains(cases["blend"].x[60:]).mean() < 0.8
    assert set(cases["awkward_names"].table["=kind"]) == set(LEVELS)


@needs_calc
@pytest.mark.parametrize("name", ["committee", "awkward_names"])
def test_the_form_gives_what_the_table_gives(name, cases, sheets):
    (form, table), (d, count) = sheets[name], (len(cases[name].x.T), len(cases[name].y.T))
    assert [row[1] for row in form[4 : 4 + d]] == list(cases[name].space.names)
    assert [row[2] for row in form[6 + d : 6 + d + count]] == table[-1][d : d + count]
    assert form[6 + d + count][1] == table[-1][d + count]


SLIPS = [
    ([50, 10, "Pt", 400], "Inside the valid region"),
    ([50, 10, " pt ", 400], "Inside the valid region"),
    ([95, 10, "Pt", 400], "Extrapolated: temperature is not from 20 to 90 °C"),
    ([89, 90, "Pt", 400], "Extrapolated: temperature + 0.3 * time <= 105 does not hold"),
    ([50, 10, "P*", 400], "Needs a known level for catalyst"),
    ([50, 10, None, 400], "Needs a known level for catalyst"),
    ([None, 10, "Pt", 400], "Needs a number for temperature"),
    (["warm", 10, "Pt", 400], "Needs a number for temperature"),
    ([50, 0, "Pt", 400], "Needs a number above 0 for time"),
    ([None] * 4, ""),
]


@needs_calc
def test_a_workbook_names_a_slip_and_predicts_nothing_from_it(sheets):
    y, verdicts = exports.results(sheets["slips"][1], 4, 2)
    assert verdicts == [verdict for _, verdict in SLIPS]
    assert (y[0] == y[1]).all() and np.isfinite(y[:4]).all() and np.isnan(y[4:]).all()


def test_a_workbook_shows_its_example_before_any_recalculation_and_keeps_text_as_text(tmp_path):
    (study := awkward_study()).export(path := tmp_path / "model.xlsx", rows=1)
    form = {row[1]: row[2] for row in openpyxl.load_workbook(path, data_only=True)["Predict"].values}
    truth = study.predict({name: [form[name]] for name in study.space.names})
    assert [form["=A1 */"], form["class"]] == pytest.approx(truth.loc[0, ["=A1 */", "class"]].tolist())
    assert not truth["extrapolated"][0]
    cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet.iter_rows() for cell in row]
    assert {*LEVELS, *study.space.names} <= {cell.value for cell in cells if cell.data_type == "s"}
    live = [cell.value for cell in cells if cell.data_type == "f"]
    assert not [text for text in live if "flow" in text or "touch" in text]
    assert max(map(len, live)) < 8192


@pytest.fixture
def module(cases, tmp_path):
    cases["awkward_names"].write(tmp_path / "model.py", 1)
    return exports.load_python(tmp_path / "model.py")


def test_python_takes_numbers_or_arrays_and_fills_in_held_factors(module, cases):
    case = cases["awkward_names"]
    first = case.table.drop(columns=["held", "only"]).iloc[0].to_dict()
    found = module.predict(**first)
    assert found == pytest.approx({"=A1 */": case.y[0, 0], "class": case.y[0, 1]})
    assert type(found["class"]) is float and module.inside(**first) is True
    assert module.predict(first, µ=first["µ"]) == found  # Python respells this keyword
    assert module.predict(first, x1=[[first["x1"]]] * 3, on=["true", False])["class"].shape == (3, 2)
    assert module.predict(first | {"=kind": 7.0}) == module.predict(first | {"=kind": "7"})
    assert module.FACTORS["=kind"]["levels"] == LEVELS and "flow rate (*/ µm): from 1 to 2" in module.__doc__
    with pytest.warns(module.ExtrapolationWarning, match="x10 is not from 1 to 2"):
        module.predict(first, x10=3)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"=kind": "co"}, "'co' is not a level"),
        ({"=kind": "07"}, "'07' is not a level"),
        ({"x2": 1}, "'x2' is not a factor"),
        ({"E": np.nan}, "'E' has a blank"),
        ({"E": "warm"}, "'E' takes numbers"),
    ],
)
def test_python_refuses_what_it_cannot_use(change, words, module, cases):
    with pytest.raises(ValueError, match=words):
        module.predict(cases["awkward_names"].table, **change)
    with pytest.raises(ValueError, match="'lambda' is missing"):
        module.predict(E=1)


def test_python_needs_only_numpy(cases, tmp_path):
    cases["committee"].write(tmp_path / "model.py", 1)
    script = (
        "import sys, model; exec(model.__doc__.splitlines()[3].strip(), vars(model)); print(*sys.modules)"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert not {"sondage", "scipy", "pandas"} & set(ran.stdout.split()) and not ran.stderr


@needs_gcc
def test_c_is_called_by_name_links_beside_another_and_needs_only_libm(cases, tmp_path):
    case = cases["awkward_names"]
    case.write(tmp_path / "odd.c", 1)
    cases["committee"].write(tmp_path / "2 reactor.c", 1)
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #define ODD_DECLARATIONS_ONLY
        #include "odd.c"
        #define MODEL_2_REACTOR_DECLARATIONS_ONLY
        #include "2 reactor.c"
        int main(int count, char **labels) {
            double x[model_2_reactor_factors] = {50, 10, model_2_reactor_is_catalyst_Ni, 400}, y[2];
            for (int k = 0; k < odd_factors; k++) puts(odd_factor_names[k]);
            puts(odd_factor_names[odd_x_flow_rate]);
            for (int k = 1; k < count; k++) printf("%d ", odd_level(odd_x_kind, labels[k]));
            printf("%d ", model_2_reactor_predict(x, y));
            x[model_2_reactor_x_catalyst] = 3;
            printf("%d ", model_2_reactor_predict(x, y));
            x[model_2_reactor_x_catalyst] = x[model_2_reactor_x_time] = 0;
            printf("%d ", model_2_reactor_predict(x, y));
            printf("%d", y[model_2_reactor_y_yield] != y[model_2_reactor_y_yield]);
        }""")

    def call(*words):
        return subprocess.run(words, cwd=tmp_path, capture_output=True, check=True, encoding="utf-8").stdout

    call("gcc", *exports.STRICT, "-fno-stack-protector", "-c", "main.c", "odd.c", "2 reactor.c")
    call(
        "gcc",
        "-nostdlib",
        "-shared",
        "-Wl,--no-undefined",
        "-fPIC",
        "2 reactor.c",
        "-fno-stack-protector",
        "-lm",
    )
    call("gcc", "main.o", "odd.o", "2 reactor.o", "-lm", "-o", "main")
    *names, numbers = call(tmp_path / "main", *LEVELS, "it").splitlines()
    assert names == [*case.space.names, "flow_rate"]
    assert list(map(int, numbers.split())) == [*range(len(LEVELS)), -1, 0, -1, -1, 1]


def test_arithmetic_that_branches_is_refused_rather_than_followed_one_way():
    v = trace.row(trace.inputs(2))
    with pytest.raises(TypeError, match="branches"):
        np.where(v > 0, v, 0)


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study = Study({"x": Numeric(0, 4)}, {"y": Response(model="a + b * x"), "later": Response()}, path="line")
    study.record({"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5, 7.1, 8.9]})

    def export(*words, code=0):
        with pytest.raises(SystemExit) as ended:
            main(["export", "line", *words])
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return SimpleNamespace(out=out, err=err)

    return study, export


def test_the_command_writes_what_python_returns_and_says_what_it_left_out(bench, tmp_path):
    study, export = bench
    assert "'later' has no measurements" in export("--format", "python", "--out", "model.py").err
    assert (tmp_path / "model.py").read_bytes() == study.export(format="python")
    assert exports.load_python(tmp_path / "model.py").predict(x=2) == {"y": pytest.approx(5)}
    assert export("--format", "c", "--response", "y").out.encode() == study.export(format="c")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Give the format"),
        ("--format fortran", "must be one of"),
        ("--format xlsx", "needs a file"),
        ("--format c --out model.py", "must end in .c"),
        ("--out model.xlsx --rows 0", "rows must be"),
        ("--out model.xlsx --rows 1000000", "can have at most"),
        ("--out model.c --response later", "no model to export"),
        ("--out model.c --response Y", "Did you mean"),
        ("--out nowhere/model.c", "no folder"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(words, message, bench, tmp_path):
    assert message in bench[1](*words.split(), code=1).err
    assert not list(tmp_path.glob("model.*"))


def test_only_an_earlier_export_is_replaced(bench, tmp_path):
    study, _ = bench
    for name in ["model.py", "model.c", "model.xlsx"] * 2:
        study.export(name)
    study.plan({"x": [1.5]}, out="runs.xlsx")
    (tmp_path / "simulator.py").write_text("print(1)")
    for name in ("runs.xlsx", "simulator.py", "line/study.toml"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(SondageError, match="not an earlier export"):
            study.export(name, "xlsx" if name == "runs.xlsx" else "python")
        assert (tmp_path / name).read_bytes() == before


def test_a_gap_from_predict_beyond_the_promise_is_remarked_on(cases, tmp_path, monkeypatch, caplog):
    cases["committee"].write(tmp_path / "model.c", 1)
    assert "rounding" not in caplog.text
    monkeypatch.setattr("sondage.study.exporting.AGREEMENT", 1e-20)
    cases["committee"].write(tmp_path / "model.c", 1)
    assert "sensitive to rounding" in caplog.text


def test_an_exported_workbook_is_not_taken_for_measurements(bench):
    study, _ = bench
    study.export("model.xlsx")
    for sheet in (None, "Table"):
        with pytest.raises(SondageError):
            study.record("model.xlsx", sheet=sheet)
