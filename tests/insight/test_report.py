"""The figures, the report in a real browser, notebooks, and the commands."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from rich.console import Console

import sondage
from sondage import Categorical, Numeric, Response, SondageError, Study
from sondage.cli import main, terminal
from sondage.insight import checks, report
from sondage.insight.slices import profile
from sondage.study.modelling import Models

UNIT = Numeric(0, 1)


def trace(figure, name):
    return next(each for each in figure.data if each.name == name)


def numbers(values):
    return np.array(values, float)


@pytest.fixture(scope="module")
def line():
    x = np.arange(1.0, 13)
    table = {"dose (mg)": x, "signal (V)": 2 * x + np.tile([0.1, -0.1, -0.1, 0.1], 3)}
    return sondage.fit(table, "signal", sd={"dose": 0.05, "signal": 0.1}, model="a + b * dose")


@pytest.fixture(scope="module")
def bench():
    """Done, pending and failed runs, under a constraint, with a second response that has no result."""
    responses = {"y": Response(unit="N", model="k * a + m * b", sd=0.1, target=0.01), "z": Response()}
    study = Study({"a": Numeric(0, 1, unit="mm"), "b": UNIT}, responses, ["a + b <= 1.5"], strategy="random")
    rng = np.random.default_rng(0)
    for n in (10, 5, 5):
        plan = study.suggest(n)
        study.record(plan.assign(y=3 * plan["a"] + plan["b"] + rng.normal(0, 0.1, n)))
    study.fail(study.suggest(3)["run"][:1].tolist())
    return study


@pytest.fixture(scope="module")
def planned():
    study = Study({"a": UNIT, "b": Categorical(["p", "q"])}, ["y"])
    study.suggest(4)
    return study


def opened(browser, study, path):
    study.report(path)
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )
    page.goto(path.as_uri())
    page.wait_for_selector("body.drawn", timeout=120_000)
    return page, faults


@pytest.mark.parametrize(("name", "count"), [("line", 4), ("bench", 6), ("planned", 1)])
def test_a_browser_draws_every_figure_with_no_error_and_no_request(browser, request, tmp_path, name, count):
    study = request.getfixturevalue(name)
    page, faults = opened(browser, study, tmp_path / "report.html")
    marks = page.eval_on_selector_all(
        ".plot", "plots => plots.map(plot => plot.querySelectorAll('.point, .js-line').length)"
    )
    assert len(marks) == count and all(marks) and faults == []
    assert page.inner_text(".summary") == study.status().summary
    assert page.locator("section").last.locator("tbody tr").count() == len(study.runs)


def test_names_units_and_levels_stay_text_in_the_browser(browser, mixed, tmp_path):
    page, faults = opened(browser, mixed, tmp_path / "report.html")
    levels = set(mixed.definition.factors["</script>"].levels)
    drawn = set(page.locator(".plot svg text").all_text_contents())
    assert levels | {"</script>", "T (°C) (<i>K</i>)", "flow rate ($/%{x}$)", "lambda (<u>)"} <= drawn
    assert levels <= set(page.locator("td").all_text_contents())
    assert page.locator("main :is(b, i, u, script)").count() == 0 and faults == []


def test_notebook_displays_keep_text_as_text_and_a_study_shows_without_fitting(mixed, planned, monkeypatch):
    assert "The model of lambda" in (shown := mixed.status()._repr_html_()) and "<u>" not in shown
    monkeypatch.setattr(Models, "fitted", None)
    assert "007, &lt;b&gt;, =1+1" in (shown := mixed._repr_html_()) and "</script>" not in shown
    assert "4 planned" in planned._repr_html_()


def test_the_history_of_the_error_is_what_was_stored_and_nothing_is_fitted(bench, monkeypatch):
    each = bench.status().responses["y"]
    monkeypatch.setattr(Models, "_fit", None)
    figure, runs = bench.figures("y")["error"], bench.table(words=False, details=True)
    misses = (runs["y"] - runs["y forecast"]).dropna().to_numpy().reshape(2, 5)
    assert trace(figure, "misses on new runs").x == (10, 15)
    assert_allclose(trace(figure, "misses on new runs").y, np.sqrt((misses**2).mean(axis=1)))
    assert (trace(figure, "error now").x, trace(figure, "error now").y) == ((20,), (each.rmse,))


def test_the_forecast_meets_the_target_at_the_runs_needed(bench):
    subject, each = bench.subject(), bench.status().responses["y"]
    each = replace(each, verdict="continue", runs_needed=30)
    forecast = trace(checks.error_chart(subject, subject.surface("y"), each).figure, "forecast")
    assert_allclose([forecast.x[-1], forecast.y[-1]], [50, 0.01])


def test_a_map_shows_the_prediction_the_runs_and_the_forbidden_corner(bench):
    figure = bench.figures("y", factors=("a", "b"))["map"]
    assert (figure.layout.xaxis.title.text, figure.layout.yaxis.title.text) == ("a (mm)", "b")
    assert [len(trace(figure, kind).x) for kind in ("done", "pending", "failed")] == [20, 2, 1]
    field, shade = figure.data[0], next(each for each in figure.data if each.fillcolor)
    assert_allclose(field.z[0][-1], bench.predict({"a": [1], "b": [0]})["y"][0])
    assert (numbers(shade.z) == (np.add.outer(shade.y, shade.x) > 1.5 + 1e-9)).all()


def test_one_factor_gets_its_curve_with_bars_on_both_axes(line):
    figure = line.figures()["curve"]
    measured = trace(figure, "measured")
    assert set(measured.error_x.array) == {0.05} and set(measured.error_y.array) == {0.1}
    assert (figure.layout.xaxis.title.text, figure.layout.yaxis.title.text) == ("dose (mg)", "signal (V)")


@pytest.mark.parametrize(("drift", "finding"), [(0, "no steady trend"), (0.02, "rise by about 0.")])
def test_drift_is_named_only_where_there_is_some(drift, finding):
    rng = np.random.default_rng(0)
    x = rng.random(40)
    study = sondage.fit(
        {"x": x, "y": x + rng.normal(0, 0.1, 40) + drift * np.arange(40)}, "y", model="a + b * x"
    )
    assert finding in next(chart.caption for chart in study.charts() if chart.key == "drift")


def test_a_doubtful_run_is_listed_and_marked():
    x = np.linspace(0, 1, 20)
    y = x + np.tile([0.05, -0.05], 10) + 30 * (np.arange(20) == 6)
    study = sondage.fit({"x": x, "y": y}, "y", model="a + b * x")
    assert "<td>7</td>" in report.doubtful(study.subject(), study.subject().surface())
    assert trace(study.figures()["left-out"], "doubtful").text == ("7",)


def test_a_profile_is_predict_along_each_factor_and_keeps_a_mixture_whole(known):
    study = known(dict.fromkeys("abc", UNIT), {"y": "a + 2 * b"}, ["a + b + c == 1", "a <= b + 0.7"])
    found = profile(study.subject(), {"a": 0.2, "b": 0.2})
    assert found.settings == pytest.approx({"a": 0.2, "b": 0.2, "c": 0.6}) and found.allowed
    a, curve = found.curves["a"].values, found.curves["a"]
    assert_allclose(curve.responses["y"].mean, a + 2 * (1 - a) / 4, atol=1e-6)
    assert (curve.allowed == (a <= (1 - a) / 4 + 0.7)).all() and not curve.allowed.all()


@pytest.mark.parametrize("results", [[], [3.0], [7.0] * 6, ["failed"] * 3])
@pytest.mark.parametrize(
    "factors", [{"a": UNIT}, {"a": UNIT, "b": Categorical(["p", "q"]), "c": Categorical([1])}]
)
def test_a_study_that_has_hardly_begun_has_a_report(factors, results):
    study = Study(factors, ["y"], strategy="random")
    if results:
        study.record(study.suggest(len(results)).assign(y=results))
    assert "Too few runs" in study.report()
    assert all(figure.data for figure in study.figures().values())


def test_a_report_replaces_only_a_report_and_changes_nothing_in_the_study(planned, tmp_path):
    before, mine = planned.history(), tmp_path / "notes.html"
    assert planned.report(tmp_path / "r.html") == planned.report(tmp_path / "r.html")
    mine.write_text("<p>mine</p>")
    for out, message in ((mine, "not a report"), (tmp_path / "runs.xlsx", "must end in .html")):
        with pytest.raises(SondageError, match=message):
            planned.report(out)
    assert mine.read_text() == "<p>mine</p>" and planned.history().equals(before)


def test_the_commands_give_what_python_gives(known, tmp_path, capsys, monkeypatch):
    def run(command, *words, code=0):
        with pytest.raises(SystemExit) as ended:
            main([command, str(tmp_path), *words])
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return err if code else out

    study = known({"a": UNIT, "b": UNIT}, {"y": "a - b^2"}, path=tmp_path, sd=0.01)
    for words, frame in (
        (
            ["optimize", "--want", "y=-0.5", "--hold", "a=0.14"],
            study.optimize(want={"y": -0.5}, hold={"a": 0.14}),
        ),
        (["inverse", "y=-0.5", "--sd", "2%", "--hold", "b=1"], study.inverse(-0.5, "2%", hold={"b": 1})),
        (["sensitivity"], study.sensitivity().round(3).reset_index()),
    ):
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(run(*words))), frame, check_dtype=False)
    run("report")
    assert (tmp_path / "report.html").read_text("utf-8") == study.report()
    assert "cannot be written" in run("optimize", "--maximize", "y", "--confirm", "--out", "x.pdf", code=1)
    assert study.sheet().empty

    monkeypatch.setattr(terminal, "_out", Console(force_terminal=True, color_system=None))
    assert "95% interval" in run("optimize", "--maximize", "y", "--confirm")
    assert study.sheet()[["a", "b"]].to_numpy().tolist() == [[1, 0]]
    assert "no solution" in run("inverse", "y=0.2", "y=9", "--hold", "b=0")
