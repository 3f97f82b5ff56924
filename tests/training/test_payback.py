"""What ``train`` says about whether a ClearanceNet pays."""

import warnings

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

from mlsbmp import Cell, load_model, train
from mlsbmp.bridge.stock import box_setup
from mlsbmp.training.recipes.clearance_net import race
from mlsbmp.training.recipes.clearance_net.payback import payback_report, why_it_cannot_pay
from mlsbmp.training.recipes.clearance_net.race import Heat, Race, Timed
from mlsbmp.training.recipes.clearance_net.recipe import ClearanceRecipe

SQUARE = np.array([(0.0, 1.0), (0.0, 1.0)])
BRIEF = {"steps": 40, "scenes": 16, "workers": 1}


def heat(*seconds, solved=(True, True, True)):
    return Heat(*map(Timed, seconds, solved))


def is_free(q):
    return abs(q[0] - 0.5) > 0.05 or q[1] > 0.8


def wall_setup(checker=is_free):
    setup = box_setup(SQUARE, [0.1, 0.1], [0.9, 0.1])
    setup.setStateValidityChecker(checker)
    return setup


def test_the_training_is_paid_by_the_mean_saving():
    report = payback_report([heat(1.0, 0.25, 0.5), heat(3.0, 0.25, 0.5)], 600, 1e-3, 2e-6)
    assert (report["payback_queries"], report["payback_queries_against_attach"]) == (400, None)
    assert "stock OMPL (2.0 s), the training pays back after about 400 queries" in report["payback"]
    assert "no training (250.0 ms), the training never pays back" in report["payback"]


def test_a_query_that_the_model_did_not_solve_is_no_saving():
    report = payback_report([heat(2.0, 2.0, 1.0, solved=(True, True, False))], 600, 1e-3, 2e-6)
    assert report["payback_queries"] is None
    assert "takes more than 1.0 s" in report["payback"]


def test_without_a_solved_query_nothing_is_claimed():
    failed = [heat(1.0, 1.0, 2.0, solved=(False,) * 3)] * 5
    assert "payback_queries" not in payback_report(failed, 600, 1e-3, 2e-6)
    assert why_it_cannot_pay(failed) is None


def test_a_flawless_model_has_to_beat_the_better_rival():
    assert why_it_cannot_pay([heat(3.0, 2.0, 1.0)] * 3) is None
    assert "1.0 s with mlsbmp.attach(setup)" in why_it_cannot_pay([heat(3.0, 1.0, 2.0)] * 3)
    assert why_it_cannot_pay([heat(3.0, 1.0, 2.0)] * 2) is None


@pytest.mark.parametrize(("check", "warns"), [(1e-6, True), (1e-1, False)])
def test_a_training_that_cannot_pay_says_so_before_it_begins(monkeypatch, check, warns):
    """The clock is made up: it runs only in the checker and in the model."""
    clock, clearance = [0.0], "mlsbmp.collision.clearance_net.ClearanceNet.clearance"

    def spending(seconds, answer):
        clock[0] += seconds
        return answer

    def interrupt(*given):
        raise KeyboardInterrupt

    monkeypatch.setattr(race, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(race, "_MOST_QUERIES", 3)
    monkeypatch.setattr(clearance, lambda self, q: spending(1e-3, np.ones(len(q))))
    monkeypatch.setattr(ClearanceRecipe, "module", interrupt)
    monkeypatch.setattr(Race, "heats", lambda *given, heats=Race.heats: heats(*given[:2], 1e4))
    setup = wall_setup(lambda q: spending(check, is_free(q)))
    with warnings.catch_warnings(record=True) as caught, pytest.raises(KeyboardInterrupt):
        warnings.simplefilter("always")
        train("clearance-net", setup)
    assert any("will never pay back" in str(warning.message) for warning in caught) == warns


def test_the_verdict_is_said_and_stored(tmp_path, capsys):
    train("clearance-net", Cell(is_free, SQUARE), out=tmp_path / "net", **BRIEF)
    report = load_model(tmp_path / "net").report
    assert report["payback"] in " ".join(capsys.readouterr().err.split())
    assert min(report["timing"]["check_seconds"], report["timing"]["model_seconds"]) > 0


def test_a_setup_whose_checker_returns_numpys_bools_is_timed():
    setup = wall_setup(lambda q: np.bool_(is_free(q)))
    setup.getSpaceInformation().setup()
    assert train("clearance-net", setup, **BRIEF).report["timing"]["stock_solved"]


def test_the_scripts_own_query_is_timed_and_its_setup_is_left_alone():
    asked = []
    setup = wall_setup(lambda q: asked.append(q[0:2]) or is_free(q))
    space = setup.getStateSpace()
    setup.getSpaceInformation().setup()
    space.registerDefaultProjection(ob.RealVectorOrthogonalProjectionEvaluator(space, [0]))
    model = train("clearance-net", setup, **BRIEF)
    assert model.report["timing"]["stock_solved"]
    assert [0.9, 0.1] in asked
    assert space.getDefaultProjection().getDimension() == 1
    assert og.SimpleSetup.getPlanner(setup) is None
    assert not setup.haveSolutionPath()
