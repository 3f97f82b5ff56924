"""``view``: an arm's problem and a path in the browser, by viser."""

import contextlib
import functools
import io
import math
import re
import threading
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp._support.values import whole
from mlsbmp.errors import Error, InputError
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.verify.matching import margin_for
from mlsbmp.viz.contact import Showing, contact_point
from mlsbmp.viz.stage import Stage

HOST, PORT = "127.0.0.1", 8080

_FRAME, _PAUSE = 1 / 30, 0.7  # Seconds: between pictures, and before the motion repeats.
_LOOPBACK = re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")


def require_viser() -> Any:
    try:
        import viser
    except ImportError as error:
        raise Error('the viewer needs viser: pip install "mlsbmp[view]"') from error
    return viser


def _serve(host: str, port: int) -> Any:
    """As it comes, viser lets any web page connect to it, and ask it for a public tunnel."""
    viser = require_viser()
    import socket
    from unittest import mock

    import websockets.asyncio.server as sockets

    class Private(viser.ViserServer):  # type: ignore[name-defined]
        def request_share_url(self, verbose: bool = True) -> None:
            return None

    if not 0 < whole(port, "port") < 2**16:  # Here and below, viser would wait for ever.
        raise InputError(f"port must be from 1 to 65535, got {port}")
    try:
        socket.create_server(
            (host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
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
        self, problem: ArmProblem, showing: Showing, margin: float, host: str, port: int
    ) -> None:
        self._server = server = _serve(host, port)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{server.get_port()}"
        self.verdict, self._showing = showing.verdict, showing
        motion, fault, span = showing.motion, showing.fault, problem.robot.skeleton.span
        self._stage = stage = Stage(server.scene, problem, (fault and fault.bodies) or ())
        if motion.duration > motion.times[0]:
            stage.trace(motion.at(np.linspace(motion.times[0], motion.duration, 300)))
        middle = np.mean(
            [own[:3, 3] for own in problem.robot.link_poses(motion.positions[-1]).values()], axis=0
        )
        if fault and fault.bodies:
            middle = contact_point(problem, motion.at(showing.failing_at), fault.bodies, margin)
            server.scene.add_icosphere("/contact", 0.015 * span, (255, 220, 0), position=middle)
        server.initial_camera.look_at = middle
        behind = math.atan2(-middle[1], -middle[0]) + 0.95  # Over the robot's shoulder.
        away = np.array([math.cos(behind), math.sin(behind), 0.45])
        server.initial_camera.position = middle + 1.05 * span * away
        self._add_controls(server.gui)
        self._closed = threading.Event()
        self._player = threading.Thread(target=self._play, daemon=True)
        self._player.start()

    def _add_controls(self, gui: Any) -> None:
        showing, stage = self._showing, self._stage
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.add_text("Verdict", self.verdict, multiline=True, disabled=True)  # Text, not Markdown.
        end = max(math.ceil(100 * showing.motion.duration), 1) / 100
        self._time = gui.add_slider("Seconds", 0.0, end, 1e-3, 0.0)
        self._playing = gui.add_checkbox("Play", not showing.fault)
        self._time.on_update(lambda _: self._draw())
        gui.add_checkbox("Proxy", False).on_update(lambda it: stage.show_proxy(it.target.value))
        gui.add_checkbox("Scene", True).on_update(
            lambda it: setattr(stage.obstacles, "visible", it.target.value)
        )
        if showing.fault:
            gui.add_button("First contact").on_click(lambda _: self._rest_at(showing.failing_at))
            self._time.value = showing.failing_at
        self._draw()

    def _rest_at(self, seconds: float) -> None:
        self._playing.value, self._time.value = False, seconds
        self._draw()

    def _draw(self) -> None:
        showing, seconds = self._showing, self._time.value
        with self._server.atomic():
            self._stage.pose(showing.motion.at(seconds))
            self._stage.mark(bool(showing.fault) and seconds >= showing.failing_at)

    def _play(self) -> None:
        last, end = perf_counter(), self._showing.motion.duration
        while not self._closed.wait(_PAUSE if self._time.value >= end else _FRAME):
            passed, last = perf_counter() - last, perf_counter()
            if self._playing.value:
                now = self._time.value
                self._time.value = 0.0 if now >= end else min(now + passed, end)

    def close(self) -> None:
        self._closed.set()
        self._player.join()
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def view(
    problem: ArmProblem,
    path: Any = None,
    *,
    margin: float | None = None,
    host: str = HOST,
    port: int = PORT,
    block: bool = True,
) -> Viewer:
    """Show a problem in the browser, until Ctrl-C; or without ``block``, until it is closed.

    Args:
        problem: An arm's.
        path: A ``Result``, a ``Trajectory`` or (n, d) waypoints. It is checked, and if it fails,
            the robot rests at the first contact. Of a failed result it shows the state at fault.
        margin: The clearance that it is checked for; by default the result's.
        host: Whoever can reach this address can see the page.
        port: The first to try.
        block: Whether to wait.
    """
    if not isinstance(problem, ArmProblem):
        raise InputError("the viewer shows an arm's problem; draw others with plan --plot")
    margin = margin_for(path, margin)
    viewer = Viewer(problem, Showing.of(problem, path, margin), margin, host, port)
    if block:
        print(f"{viewer.verdict}\nopen {viewer.url}; Ctrl-C ends it", flush=True)
        with viewer, contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()
    return viewer
