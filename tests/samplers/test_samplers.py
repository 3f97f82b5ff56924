import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ompl import geometric as og

import mlsbmp
from mlsbmp import pieces
from mlsbmp.bench.suites import density
from mlsbmp.cli.main import main
from mlsbmp.planners import RRTConnect
from mlsbmp.samplers import DensitySampler
from scripts import SPACES, Script, Uniform, clearance


def ring(q):
    return np.abs(np.linalg.norm(q - 0.5, axis=1) - 0.3) < 0.04


def test_the_density_sampler_learns_free_space_within_its_capacity():
    sampler, rng = DensitySampler([(0, 1), (0, 1)], capacity=1500), np.random.default_rng(0)
    assert ring(sampler.sample(2000, rng)).mean() == pytest.approx(0.15, abs=0.03)
    for _ in range(100):
        states = rng.random((200, 2))
        sampler.observe(states, ring(states))
    drawn = sampler.sample(2000, rng)
    assert (drawn.shape, len(sampler._free)) == ((2000, 2), 1500)
    assert ring(drawn).mean() > 0.7
    assert np.histogram(np.arctan2(*(drawn - 0.5).T), 12)[0].min() > 80  # All the way round.
    sampler.reset()
    assert ring(sampler.sample(2000, rng)).mean() < 0.2


def test_it_knows_that_angles_wrap():
    sampler = DensitySampler(Script("SE2").setup)
    yaws = np.append(np.linspace(3.0, 3.1, 20), np.linspace(-2.0, -1.0, 20))
    sampler.observe(np.column_stack([np.full((40, 2), 0.5), yaws]), yaws > 0)
    assert sampler.free_chance(np.array([[0.5, 0.5, -3.1]]))[0] > 0.9


def test_it_halves_the_hits_and_still_finds_the_narrow_passage(monkeypatch, capsys):
    monkeypatch.setattr(density, "PLANNERS", ["RRTConnect"])
    assert main(["bench", "density", "--queries", "15", "--time-limit", "30", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    uniform, learned = figures["variants"].values()
    assert (figures["blocked_share"] > 0.8, learned["solved"]) == (True, 15)
    assert learned["median_hits"] < uniform["median_hits"] / 2


@pytest.mark.parametrize("planner", [og.RRT, og.BITstar, og.PRM, RRTConnect])
def test_an_observer_is_told_of_every_check_in_a_solve(planner):
    script, told = Script(planner=planner), []
    sampler = Uniform(script.space)
    sampler.observe = lambda q, free: told.extend(np.column_stack([q[:, :2], free]).tolist())
    mlsbmp.attach(script.setup, sampler)
    script.solve(polls=20_000 if planner is og.RRT else 700)
    assert told == [[*xy, float(clearance(xy) > 0)] for xy in script.seen]


def test_a_share_of_samples_stays_uniform():
    script = Script(planner=og.RRT)
    script.setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.05)
    attached = mlsbmp.attach(script.setup, Uniform(script.space), uniform_share=0.4)
    script.setup.solve(0.3)
    assert attached.stats.learned_samples / attached.stats.iterations == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("planner", ["clearance-rrt", "rrt-connect", "ompl:RRTConnect"])
def test_plan_takes_a_sampler_that_gives_tensors(shelf, planner):
    weight = torch.ones(1, requires_grad=True)
    sampler = SimpleNamespace(
        sample=lambda n, rng: weight * torch.tensor(shelf.space.sample(n, rng))
    )
    result = mlsbmp.plan(shelf, planner, 60, sampler=sampler)
    assert (result.solved, result.stats.learned_samples > 0) == (True, True)


@pytest.mark.parametrize("space", SPACES)
def test_the_pieces_wired_by_hand(space):
    script, batches = Script(space, og.RRT), []
    si, sampler = script.si, Uniform(script.space)
    si.setup()
    drawing, state = pieces.ValidStateSampler(si, sampler), si.allocState()
    drawn = np.array([drawing.sample(state) and script.space.read(state) for _ in range(200)])
    assert clearance(drawn).min() > 0
    assert np.isin(drawn[:, 0], list(sampler.given)).mean() == pytest.approx(0.8, abs=0.12)

    proxy = SimpleNamespace(clearance=lambda q: batches.append(q) or clearance(q))
    checker, validator = pieces.ProxyChecker(si, proxy), pieces.ProxyMotionValidator(si, proxy)
    states = [script.space.to_state(q) for q in drawn[:30]]
    ours = [validator.checkMotion(states[0], other) for other in states]
    assert len(batches) == 30
    assert np.mean(np.equal(ours, [si.checkMotion(states[0], other) for other in states])) > 0.9
    assert checker.clearance(states[1]) == clearance(drawn[1])
    assert checker.isValid(script.space.to_state([0.5, *script.start[1:]])) is False
    proxy.threshold = 9.0
    assert checker.isValid(states[1]) and not pieces.ProxyChecker(si, proxy).isValid(states[1])


def test_prm_draws_from_the_valid_state_sampler():
    script = Script(planner=og.PRM)
    sampler = Uniform(mlsbmp.bridge.spaces.Layout(script.si))
    script.si.setValidStateSamplerAllocator(lambda si: pieces.ValidStateSampler(si, sampler))
    script.solve()
    assert sampler.given & {x for x, _ in script.seen}
