"""``view``: an arm's or a body's problem and a path in the browser, by viser."""

import contextlib
import functools
import io
import math
import re
import threading
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp._support import extras
from mlsbmp._support.values import whole
from mlsbmp.errors import InputError
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.body import BodyProblem
from mlsbmp.verify.matching import margin_for
from mlsbmp.viz.contact import JudgedMotion, contact_point
from mlsbmp.viz.nodes import ArmNodes, BodyNodes

HOST, PORT = "127.0.0.1", 8080

_FRAME, _PAUSE = 1 / 30, 0.7  # Seconds: between pictures, and before the motion repeats.
_LOOPBACK = re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")


def _serve(host: str, port: int) -> Any:
    """Start viser, but so that no other web page can connect to it or ask for a public tunnel."""
    viser = extras.imported("viser")
    import socket
    from unittest import mock

    import websockets.asyncio.server as sockets

    class Private(viser.ViserServer):  # type: ignore[name-defined]
        def request_share_url(self, verbose: bool = True) -> None:
            return None

    if not 0 < whole(port, "port") < 2**16:  # Here and below, viser would wait for ever.
        raise InputError(f"port must be from 1 to 65535, got {port}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, 0), family=family).close()
    except OSError as error:
        raise InputError(f"cannot listen at {host!r}: {error.strerror}") from error
    origins = [_LOOPBACK] if host in (HOST, "localhost", "::1") else None
    with (
        mock.patch.object(sockets, "serve", functools.partial(sockets.serve, origins=origins)),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        return Private(host, port, "mlsbmp", verbose=False)


class Viewer:
    """A page that is served at ``url`` until ``close``, or the end of a ``with`` block."""

    def __init__(
        self, problem: Any, judged: JudgedMotion, margin: float, host: str, port: int
    ) -> None:
        self._server = server = _serve(host, port)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{server.get_port()}"
        self.verdict, self._judged = judged.verdict, judged
        motion, fault, span = judged.motion, judged.fault, problem.robot.skeleton.span
        draw = ArmNodes if isinstance(problem, ArmProblem) else BodyNodes
        self._nodes = nodes = draw(server.scene, problem, (fault and fault.bodies) or ())
        links = problem.robot.link_poses(motion.positions[-1])
        middle = np.mean([pose[:3, 3] for pose in links.values()], axis=0)
        distance, height = nodes.distance * span, 0.45
        if motion.duration > motion.times[0]:
            nodes.trace(states := motion.at(np.linspace(motion.times[0], motion.duration, 300)))
            places = nodes.travel(states[::13])
            if not fault and (far := math.hypot(*np.ptp(places, axis=0))) > span:
                middle, height = (places.min(axis=0) + places.max(axis=0)) / 2, 0.9
                distance = 0.55 * far + 2 * span
        if fault and fault.bodies:
            middle = contact_point(problem, motion.at(judged.failing_at), fault.bodies, margin)
            server.scene.add_icosphere("/contact", 0.015 * span, (255, 220, 0), position=middle)
        server.initial_camera.look_at = middle
        behind = math.atan2(-middle[1], -middle[0]) + 0.95  # Over the robot's shoulder.
        away = np.array([math.cos(behind), math.sin(behind), height])
        server.initial_camera.position = middle + distance * away
        self._add_controls(server.gui)
        self._closed = threading.Event()
        self._player = threading.Thread(target=self._play, daemon=True)
        self._player.start()

    def _add_controls(self, gui: Any) -> None:
        judged, nodes = self._judged, self._nodes
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.add_text("Verdict", self.verdict, multiline=True, disabled=True)  # Text, not Markdown.
        end = max(math.ceil(100 * judged.motion.duration), 1) / 100
        self._time = gui.add_slider("Seconds", 0.0, end, 1e-3, 0.0)
        self._playing = gui.add_checkbox("Play", not judged.fault)
        self._time.on_update(lambda _: self._draw())
        gui.add_checkbox("Proxy", False).on_update(lambda it: nodes.show_proxy(it.target.value))
        checkbox = gui.add_checkbox("Scene", True)
        checkbox.on_update(lambda it: setattr(nodes.obstacles, "visible", it.target.value))
        if judged.fault:
            gui.add_button("First contact").on_click(lambda _: self._rest_at(judged.failing_at))
            self._time.value = judged.failing_at
        self._draw()

    def _rest_at(self, seconds: float) -> None:
        self._playing.value, self._time.value = False, seconds
        self._draw()

    def _draw(self) -> None:
        judged, seconds = self._judged, self._time.value
        with self._server.atomic():
            self._nodes.pose(judged.motion.at(seconds))
            self._nodes.mark(bool(judged.fault) and seconds >= judged.failing_at)

    def _play(self) -> None:
        last, end = perf_counter(), self._judged.motion.duration
        while not self._closed.wait(_PAUSE if self._time.value >= end else _FRAME):
            passed, last = perf_counter() - last, perf_counter()
            if self._playing.value:
                now = self._time.value
                self._time.value = 0.0 if now >= end else min(now + passed, end)

    def close(self) -> None:
        """Stop serving the page."""
        self._closed.set()
        self._player.join()
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def view(
    problem: ArmProblem | BodyProblem,
    path: Any = None,
    *,
    margin: float | None = None,
    host: str = HOST,
    port: int = PORT,
    block: bool = True,
) -> Viewer:
    """Show a problem in the browser, until Ctrl-C; or without ``block``, until it is closed.

    Args:
        problem: A problem for an arm or a rigid body.
        path: A ``Result``, a ``Trajectory`` or (n, d) waypoints. It is checked, and if it fails,
            the robot rests at the first contact. Of a failed result it shows the state at fault.
        margin: The clearance to check the path for, in metres; by default the result's.
        host: The address to listen at. Whoever can reach it can see the page.
        port: The first port to try.
        block: Whether to print the address and wait for Ctrl-C.

    Returns:
        The viewer. It has the page's ``url``, the ``verdict`` on the path, and ``close``.
    """
    if not isinstance(problem, ArmProblem | BodyProblem):
        raise InputError(
            "the viewer shows an arm's or a body's problem; draw others with plan --plot"
        )
    margin = margin_for(path, margin)
    viewer = Viewer(problem, JudgedMotion.of(problem, path, margin), margin, host, port)
    if block:
        print(f"{viewer.verdict}\nopen {viewer.url}; Ctrl-C ends it", flush=True)
        with viewer, contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()
    return viewer
