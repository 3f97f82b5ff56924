import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from ompl import util as ou
from threadpoolctl import threadpool_limits

import mlsbmp
from mlsbmp import demo, registry

HELPERS = Path(__file__).with_name("helpers")

if "PYTEST_XDIST_WORKER" in os.environ:  # Several workers' torch threads would fight for the cores.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["MLSBMP_COMPILE_ALONE"] = "1"
    threadpool_limits(1)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Fit every robot afresh, and leave the user's cache alone."""
    ou.setLogLevel(ou.LOG_ERROR)
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.getbasetemp()
        home = home.parent if "PYTEST_XDIST_WORKER" in os.environ else home  # The workers share it.
        patch.setenv("MLSBMP_CACHE", str(home / "cache"))
        yield


@pytest.fixture(autouse=True)
def _registry_restored():
    """Forget what a test has registered, and which plug-ins it has loaded."""
    tables = [table._classes for table in (registry.PLANNERS, registry.MODELS, registry.RECIPES)]
    before = [(kept, dict(kept)) for kept in (*tables, registry._failures)]
    waiting = list(registry._unloaded_plug_ins())
    yield
    for kept, entries in before:
        kept.clear()
        kept.update(entries)
    registry._unloaded_plug_ins()[:] = waiting


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that installs entry points in a temporary folder, for this process too."""

    def install(package, entry_points):
        info = tmp_path / "site" / f"{package}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        lines = [f"{name} = {value}" for name, value in entry_points.items()]
        (info / "entry_points.txt").write_text("\n".join([f"[{registry.ENTRY_POINTS}]", *lines]))
        monkeypatch.syspath_prepend(info.parent)
        registry._unloaded_plug_ins.cache_clear()
        return info.parent

    return install


@pytest.fixture(scope="session")
def shelf():
    return demo.shelf_problem()


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("MLSBMP_DATA"):
        pytest.skip("MLSBMP_DATA is not set")
    return Path(os.environ["MLSBMP_DATA"])


@pytest.fixture(scope="session")
def tree_urdf():
    return HELPERS / "tree.urdf"


@pytest.fixture(scope="session")
def tree(tree_urdf):
    return mlsbmp.Robot.from_urdf(tree_urdf)


@pytest.fixture(scope="session")
def cube():
    """A 10 cm cube that slides along x and y, so that every clearance is known by heart."""
    return mlsbmp.Robot.from_urdf(HELPERS / "cube.urdf")
