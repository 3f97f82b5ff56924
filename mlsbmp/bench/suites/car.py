"""The time to a first path for a Reeds-Shepp car on the ROS maps."""

from mlsbmp.bench.command import Data, Queries, suite
from mlsbmp.bench.map_queries import car_queries
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.bench.suites.maps import NEURAL, race


@suite(time_limit=5.0)
def command(runner: SuiteRunner, data: Data, queries: Queries = 36) -> Figures:
    """Race to a first path for a Reeds-Shepp car on the ROS maps."""
    names = [NEURAL, "rrtstar", "ompl:RRTstar", "ompl:RRTstar + sampler"]
    return race(car_queries(data, queries, runner.seed), names, runner)
