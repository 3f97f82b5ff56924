"""Planners as users write them, the well-behaved and the rest, for the cube and its wall."""

import ctypes
import faulthandler
import os
import signal
import sys
import time

import numpy as np

from mlsbmp import Problem, Scene

AROUND = [(-0.5, 0), (-0.2, 0.75), (0.2, 0.75), (0.5, 0)]
AROUND_COST = 2 * np.hypot(0.3, 0.75) + 0.4


def door(cube, start=(-0.5, 0)):
    scene = Scene().add_box("wall", (0.1, 2, 1), (0, -0.5, 0))
    return Problem.for_arm(cube, scene, start, (0.5, 0))


def good(problem, time_limit, seed, pause=0.0):
    time.sleep(pause)
    return AROUND


def improving(problem, time_limit, seed):
    yield [(-0.5, 0), (-0.5, 0.9), (0.5, 0.9), (0.5, 0)]
    yield np.array(AROUND, np.float32)
    yield [(-0.5, 0), (-0.5, 0.8), (0.5, 0.8), (0.5, 0)]


def _hang(*query):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    ctypes.PyDLL(None).sleep(600)  # With the GIL.


def _segfault(*query):
    faulthandler.disable()  # A forked worker inherits pytest's, which would print a crash dump.
    ctypes.string_at(0)


def _leave_a_child_and_crash(*query):
    if not os.fork():
        time.sleep(600)
    os._exit(3)


# Each with the status that it gets, and some words of the message.
UNRULY = {
    "through the wall": (lambda p, *_: [p.start, p.goal], "invalid", "touches wall"),
    "falls short": (lambda *_: AROUND[:-1], "invalid", "misses the goal"),
    "out of bounds": (lambda p, *_: [p.start, (-0.5, 9), (0.5, 9), p.goal], "invalid", "limit"),
    "NaN": (lambda p, *_: [p.start, (np.nan, 0), p.goal], "invalid", "finite"),
    "says yes": (lambda *_: True, "invalid", "the path must"),
    "gives up": (lambda *_: None, "timeout", "no path"),
    "empty": (lambda *_: [], "timeout", "no path"),
    "late": (lambda *query: good(*query, pause=0.5), "late", "after the limit"),
    "raises": (lambda *_: 1 / 0, "error", "ZeroDivisionError"),
    "exits": (lambda *_: sys.exit(0), "error", "SystemExit"),
    "segfaults": (_segfault, "crashed", "Segmentation"),
    "leaves a child": (_leave_a_child_and_crash, "crashed", "exit status 3"),
    "hangs": (_hang, "hung", "had not returned"),
}
