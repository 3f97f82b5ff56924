"""``mlsbmp view``, in a real browser."""

import io
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
from PIL import Image

import mlsbmp
from mlsbmp import Problem, Scene
from mlsbmp.viz.contact import JudgedMotion, contact_point

NAME = "<img src=x onerror=alert(1)> **wall**"


def test_the_first_contact_is_found_among_later_ones(cube):
    scene = Scene().add_sphere("late", 0.1, (0.3, 0, 0)).add_cloud("early", [[0.1, 0.02, 0.01]])
    problem = Problem.for_arm(cube, scene, [0, 0], [0.5, 0])
    showing = JudgedMotion.of(problem, [[-0.1, 0], [0, 0], [0.5, 0]], 0)
    state = showing.motion.at(showing.failing_at)
    assert (showing.fault.bodies[1], state[0]) == ("early", pytest.approx(0.045, abs=1e-4))
    spot = contact_point(problem, state, showing.fault.bodies, 0)
    assert spot == pytest.approx([0.095, 0.02, 0.01], abs=0.005)


def test_the_page_in_a_browser(shelf):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    scene = shelf.scene.copy().add_box(NAME, (0.3, 0.02, 0.6), (0.45, -0.3, 0.3))
    problem = Problem.for_arm(shelf.robot, scene, shelf.start, shelf.goal)
    with (
        mlsbmp.view(problem, [shelf.start, shelf.goal], port=18080, block=False) as viewer,
        sync_playwright() as playwright,
    ):
        chromium = playwright.chromium.launch(
            executable_path=browser, args=["--enable-unsafe-swiftshader"]
        )
        page, seen = chromium.new_page(viewport={"width": 800, "height": 450}), []
        page.on("request", lambda request: seen.append(request.url))
        page.on("pageerror", seen.append)
        page.goto(viewer.url)
        page.add_style_tag(content=".mantine-Notification-root {display: none}")  # On slow WebGL.

        def comes_to_show(channel, wanted):
            """Wait for the picture to have, or not to have, much of a strong colour."""
            for _ in range(20):
                rgb = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)[
                    :, :480
                ]
                strong = rgb[..., channel] - np.delete(rgb, channel, axis=2).max(axis=2)
                if ((strong > (110, 15)[channel]).sum() > 500) == wanted:
                    return True
                page.wait_for_timeout(250)
            return False

        assert page.locator("textarea").first.input_value().endswith(f"touches {NAME}")
        assert comes_to_show(0, True)
        assert comes_to_show(1, False)
        page.get_by_label("Proxy").check()
        assert comes_to_show(1, True)
        page.get_by_label("Proxy").uncheck()
        page.get_by_role("slider").press("Home")
        assert comes_to_show(0, False)
        page.get_by_label("Play").check()
        assert comes_to_show(0, True)
        assert page.locator("img[src=x]").count() == 0
        assert [
            url for url in seen if not str(url).startswith((viewer.url, "data:", "blob:"))
        ] == []


def test_the_command_serves_this_machines_pages_alone():
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    command = [sys.executable, "-m", "mlsbmp", "view", "--port", "19080"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "proven free\n"
            url = process.stdout.readline().split()[1].rstrip(";")
            open_ports = [
                port for port in psutil.Process(process.pid).net_connections() if not port.raddr
            ]
            assert {port.laddr.ip for port in open_ports} == {"127.0.0.1"}
            direct = socket.create_connection(open_ports[0].laddr)  # Whatever proxy is set.
            with direct, pytest.raises(InvalidStatus, match="403"):
                connect(url.replace("http", "ws"), origin="https://elsewhere.example", sock=direct)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("port", [0, 70_000, -1, "80"])
def test_a_port_that_cannot_be_is_refused(shelf, port):
    with pytest.raises(mlsbmp.InputError, match="port must be"):
        mlsbmp.view(shelf, port=port, block=False)
