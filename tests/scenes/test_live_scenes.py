"""A scene that is edited for a long time, or while other threads use it."""

import gc
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mlsbmp
from mlsbmp import demo

AT_THE_ORIGIN = [[0.0, 0.0]]


@pytest.fixture
def busy_threads():
    """Have Python switch threads about as often as it can."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def while_editing(edit, query, count):
    """Return the answers of some queries, during which another thread edits without a pause."""
    done = threading.Event()

    def keep_editing():
        while not done.is_set():
            edit()

    with ThreadPoolExecutor(1) as pool:
        editing = pool.submit(keep_editing)
        try:
            return [query() for _ in range(count)]
        finally:
            done.set()
            editing.result()


def test_a_check_sees_what_stays_while_the_obstacles_around_it_come_and_go(cube, busy_threads):
    far = np.random.default_rng(0).normal(5, 0.1, (2000, 3))
    scene = mlsbmp.Scene().add_cloud("scan", far).add_sphere("ball", 0.01)

    def edit():
        scene.remove("scan").add_sphere("lamp", 0.1, (3, 3, 3)).add_cloud("scan", far)
        scene.allow("lamp").move("scan", (0, 0, 1)).remove("lamp")

    faults = while_editing(edit, lambda: mlsbmp.check(cube, scene, AT_THE_ORIGIN), 3000)
    assert {fault and fault.bodies[1] for fault in faults} == {"ball"}


def test_edits_under_the_lock_are_seen_together(cube, busy_threads):
    scene = mlsbmp.Scene().add_cloud("scan", [[0, 0, 0]])

    def replace_the_cloud():
        with scene.lock:
            scene.remove("scan").add_cloud("scan", [[0, 0, 0]] * (1 + len(scene.names)))

    def solved():
        return mlsbmp.plan(mlsbmp.Problem.for_arm(cube, scene, [0, 0], [0.5, 0])).solved

    assert not any(while_editing(replace_the_cloud, solved, 300))


def test_a_finished_edit_is_seen_although_another_thread_was_checking(cube, busy_threads):
    scene = mlsbmp.Scene().add_sphere("ball", 0.01, (1, 1, 1))
    for k in range(200):
        scene.add_sphere(f"far{k}", 0.01, (5, 5, k))
    verifiers = []  # While one lives, others share what it has prepared.

    def check():
        verifiers[:] = [mlsbmp.verify.verifier.Verifier(cube, scene)]

    def move_in_and_out():
        blocked = mlsbmp.check(cube, scene.move("ball", (0, 0, 0)), AT_THE_ORIGIN)
        return blocked and not mlsbmp.check(cube, scene.move("ball", (1, 1, 1)), AT_THE_ORIGIN)

    assert all(while_editing(check, move_in_and_out, 500))


@pytest.mark.parametrize("leaves_by", ["remove", "attach"])
def test_names_that_have_gone_cost_no_memory(cube, leaves_by):
    scene, link = mlsbmp.Scene(), cube.skeleton.bodies[-1].name

    def memory_after(names):
        for name in names:
            scene.add_sphere(name, 0.01)
            if leaves_by == "remove":
                scene.allow(name).remove(name)
            else:
                scene.attach(name, cube, link, [0, 0])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = (memory_after(f"{k}{word * 500}" for k in range(200)) for word in "ab")
    finally:
        tracemalloc.stop()
    assert after - before < 200 * 500 / 4


def test_a_load_keeps_its_contacts_however_many_others_are_picked_up(cube):
    scene, link = mlsbmp.Scene().add_sphere("tool", 0.2), cube.skeleton.bodies[-1].name
    scene.add_sphere("dock", 0.01, (0.15, 0, 0)).allow("tool", "dock")
    with_tool = scene.attach("tool", cube, link, [0, 0])
    for k in range(100):
        scene.add_sphere(f"part{k}", 0.01).attach(f"part{k}", cube, link, [0, 0])
    assert [mlsbmp.check(robot, scene, AT_THE_ORIGIN) for robot in (with_tool, cube)] == [None] * 2


@pytest.mark.parametrize("anything", ["ball", "link"])
def test_a_forbidden_pair_beats_leave_to_touch_anything(cube, anything):
    link = cube.skeleton.bodies[-1].name
    scene = mlsbmp.Scene().add_sphere("ball", 0.01).allow({"link": link}.get(anything, anything))
    assert mlsbmp.check(cube, scene.forbid("ball", link), AT_THE_ORIGIN).bodies == (link, "ball")


@pytest.mark.parametrize(
    "copied", [lambda s: s, mlsbmp.Scene.copy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_forbidden_pair_of_links_beats_a_guessed_exemption(copied):
    robot = mlsbmp.Robot.from_urdf(demo.URDF)
    state, scene = [[0.0] * 7 + [0.03]], mlsbmp.Scene().forbid("elbow", "forearm")
    assert mlsbmp.check(robot, mlsbmp.Scene(), state) is None
    assert mlsbmp.check(robot, copied(scene), state).bodies == ("elbow", "forearm")
