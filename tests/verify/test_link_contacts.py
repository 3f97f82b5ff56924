"""Which links are checked against which, and with what margin."""

import itertools
import pickle

import numpy as np
import pytest

import mlsbmp
from arms import box, fixed, jib, joint, limit, solve
from mlsbmp import Problem, Robot, Scene, demo
from mlsbmp.collision import ArmProxy
from mlsbmp.verify.tubes import CurveProver
from mlsbmp.verify.verifier import Verifier
from reference import Reference

SOME_PAIR = '<disable_collisions link1="foot" link2="mast"/>'  # So that nothing is guessed.
SWEEP = [[-1, 0], [1, 0]]


def table(gap, size="0.1 0.1 0.1"):
    """Return a link that the lowered bar passes above, at a turn of 0."""
    return fixed("table", box(size, f"0.7 0 {0.43 - gap}"))


def test_links_that_no_planned_joint_parts_may_overlap(tmp_path):
    cap = fixed("cap", box("0.1 0.1 0.1", "1 0 0"), "bar")
    post = fixed("post", box("0.1 0.1 0.1", "0.3 0 0.5"), "mast")
    robot = jib(tmp_path, more=cap + post, srdf=SOME_PAIR)
    assert mlsbmp.check(robot, Scene(), SWEEP).bodies == ("bar", "post")
    assert solve(robot.using(joints=["turn"]), [-1], [1])


def test_a_link_that_no_planned_joint_moves_may_stand_in_an_obstacle(tmp_path):
    robot, scene = jib(tmp_path), Scene().add_box("floor", (9, 9, 0.1))
    assert solve(robot, *SWEEP, scene, margin=0.05)
    assert Verifier(robot, scene, placing=True).state_fault(np.zeros(2)).bodies == ("foot", "floor")


@pytest.fixture
def collar(tmp_path):
    """Options for a robot whose bar is in a collar at its lowest, which one joint joins it to."""
    shape = '<link name="mast">' + box("0.1 0.1 0.1", "0.3 0 0.5")

    def load(srdf=None, **options):
        jib(tmp_path, srdf=srdf)
        (urdf := tmp_path / "jib.urdf").write_text(
            urdf.read_text().replace('<link name="mast">', shape)
        )
        return Robot.from_urdf(urdf, srdf and tmp_path / "jib.srdf", **options)

    return load


def test_what_is_forbidden_beats_what_was_guessed(collar):
    enabled = '<enable_collisions link1="bar" link2="mast"/>'
    assert mlsbmp.check(collar(), Scene(), SWEEP) is None
    assert mlsbmp.check(collar(), Scene().forbid("mast", "bar"), SWEEP).bodies == ("mast", "bar")
    assert mlsbmp.check(collar(enabled), Scene(), SWEEP).bodies == ("mast", "bar")
    assert mlsbmp.check(collar(enabled, exempt=[("bar", "mast")]), Scene(), SWEEP) is None


def test_what_is_forbidden_beats_a_loads_default(tmp_path):
    robot = jib(tmp_path, more=fixed("jaw", box("0.1 0.1 0.1", "1.1 0 0"), "bar"))
    ball = Scene().add_sphere("ball", 0.1, (1.1, 0, 0))
    gripping, pair = robot.carrying(ball, "bar"), frozenset({frozenset(("ball", "jaw"))})
    forbidding = pickle.loads(pickle.dumps(gripping.exempting(frozenset(), pair)))
    assert mlsbmp.check(gripping, Scene(), SWEEP) is None
    for strict in (forbidding, robot.carrying(ball, "bar", [])):
        assert mlsbmp.check(strict, Scene(), SWEEP).reason == "jaw touches ball"
    assert mlsbmp.check(forbidding.exempting(pair), Scene(), SWEEP) is None


@pytest.mark.parametrize("margin", [0.005, 0.05])
def test_a_margin_holds_between_links_and_no_more_than_it(tmp_path, margin):
    assert mlsbmp.check(jib(tmp_path, more=table(margin + 1e-4)), Scene(), SWEEP, margin) is None
    fault = mlsbmp.check(jib(tmp_path, more=table(margin - 1e-4)), Scene(), SWEEP, margin)
    assert fault.reason == f"bar is within the margin of {margin} m of table"


def test_a_margin_holds_for_a_load(tmp_path):
    crate = Scene().add_box("crate", (0.1, 0.1, 0.1), (0.7, 0, -0.07))
    robot = jib(tmp_path, more=table(0.11)).carrying(crate, "bar")
    assert mlsbmp.check(robot, Scene(), SWEEP, 0.005) is None
    assert mlsbmp.check(robot, Scene(), SWEEP, 0.02).bodies == ("table", "crate")


def test_a_margin_holds_on_a_curve(tmp_path):
    validator = Verifier(jib(tmp_path, more=table(0.01)), Scene(), 0.05)
    prover = CurveProver(validator, None)
    slight, deep = (np.array([[-1, 0.06], [0, low], [1, 0.06]]) for low in (0.04, 0.0))
    assert prover.fault(slight, 2) is None
    assert "within the margin" in prover.fault(deep, 2).reason


def test_a_pair_that_is_always_close_does_not_forbid_a_margin(tmp_path):
    disc = table(0.002, "4 4 0.1")
    assert solve(jib(tmp_path, more=disc, joints=["turn"]), [-1], [1], margin=0.05)


@pytest.mark.parametrize("margin", [0.005, 0.02, 0.05, 0.2])
def test_a_pair_that_is_always_close_keeps_a_fifth_of_its_greatest_gap(tmp_path, margin):
    stiff = jib(tmp_path, rise=limit(-0.004, 0.018), more=table(0.002, "4 4 0.1"))  # Up to 2 cm.
    gaps = 0.0035, 0.0045
    verdicts = [mlsbmp.check(stiff, Scene(), [[0, gap - 0.002]], margin) for gap in gaps]
    assert [fault and {*fault.bodies} for fault in verdicts] == [{"bar", "table"}, None]


def test_a_pair_that_can_part_keeps_the_margin_wherever_it_is_close(tmp_path):
    result = solve(jib(tmp_path, more=table(0.002, "4 4 0.1")), *SWEEP, margin=0.05)
    assert result.message == "goal: bar is within the margin of 0.05 m of table"


def test_the_proxy_knows_the_margin_between_links_that_never_touch(tmp_path):
    robot = jib(tmp_path, more=table(0.02))
    over, above = ArmProxy(robot, Scene(), 0.1).clearance([[0, 0], [0, 0.15]])
    assert over < 0 < above
    result = solve(robot, *SWEEP, margin=0.1)
    assert (result.stats.fallbacks, result.path[:, 1].max() > 0.08) == (0, True)


def test_two_arms_keep_a_margin_from_each_other(tmp_path):
    other = joint(
        "other",
        "revolute",
        "foot",
        "rod",
        limit(-3, 3),
        box("0.8 0.04 0.04", "0.6 0 0"),
        "0 0 0.45",
    )
    result = solve(jib(tmp_path, more=other), [-1, 0, 1], [1, 0, -1], margin=0.05)
    states = np.concatenate([np.linspace(a, b, 500) for a, b in itertools.pairwise(result.path)])
    crossing = states[abs(states[:, 0] - states[:, 2]) < 0.05]
    assert crossing[:, 1].min() >= 0.04


@pytest.mark.parametrize("margin", [0.005, 0.01, 0.02, 0.03, 0.05])
@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("panda", "box_panda"),
        ("ur5", "box_ur5"),
        ("baxter", "bookshelf_tall_both_arms_easy_baxter"),
    ],
)
def test_published_arms_keep_any_usual_margin_at_rest(data, name, family, margin):
    folder = data / "mbm" / name
    robot = Robot.from_urdf(folder / f"{name}.urdf", folder / f"{name}.srdf")
    files = (folder / "problems" / family / f"{kind}0001.yaml" for kind in ("scene", "request"))
    problem = Problem.from_moveit(robot, *files)
    assert mlsbmp.check(problem.robot, Scene(), [problem.start], margin) is None


def test_the_margin_between_links_agrees_with_fcl(shelf):
    robot, margin, rng = shelf.robot, 0.02, np.random.default_rng(0)
    judge, states = Reference(demo.URDF, robot, Scene()), shelf.space.sample(150, rng)
    gaps = np.array([judge.distance(state) for state in states])
    valid = np.array([mlsbmp.check(robot, Scene(), [state], margin) is None for state in states])
    clear = abs(gaps - margin) > 1e-3
    assert ((gaps > 0) & (gaps < margin)).any()
    assert valid[clear].tolist() == (gaps > margin)[clear].tolist()
