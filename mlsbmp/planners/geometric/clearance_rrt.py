"""``clearance-rrt``: plan on a learned proxy, and prove afterwards (CN-RRT, Kew et al. 2020).

Trees are grown and the path is shortened on the proxy alone. Only the finished path meets the true
geometry. Where it fails, gradient steps bend it away, and then a local search on exact checks
replaces the edge. Searches on the proxy alternate with searches on exact checks, both ever longer,
so a proxy that blocks the only passage cannot hide it.

We depart from the paper by growing two trees, and by easing the proxy around the start and goal
before the search, where the paper lowers one threshold after a failure.
"""

from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.proxy import KERNELS, ArmProxy
from mlsbmp.collision.query_proxy import ProxyScorer, QueryProxy
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.geometric.rrt_connect import exact_attempt, rrt_connect
from mlsbmp.protocols import Proxy
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.obstacles import Obstacles
from mlsbmp.scenes.scene import Scene


def prepare_for(
    robot: Robot, proxy: Proxy | None, scene: Scene | None = None, margin: float = 0.0
) -> None:
    """Compile and fit what a robot's first query needs, and refuse another robot's proxy."""
    if proxy is None:
        load(*KERNELS)
        ArmModel.of(robot, margin)
        if scene is not None and scene.contents.irregular:
            Obstacles.of(scene, robot).with_distance_fields()
        return
    load(ask_python)
    if isinstance(proxy, ArmProxy):
        proxy.check_fits(robot)


def query_proxy_for(query: Query, proxy: Proxy) -> QueryProxy:
    if type(proxy) is ArmProxy:  # A subclass may have a clearance of its own.
        proxy.check_space(query.space)
        query_proxy = proxy.for_query(query.ends)
    else:
        query_proxy = ProxyScorer(proxy, query.space, query.ends).for_query()
    query.proxy_check, query.relax = query_proxy.motion_check, query_proxy.relax
    query.lap("prepare")
    return query_proxy


def clearance_rrt(query: Query) -> None:
    if query.proxy is None:
        query.fallbacks += 1
        rrt_connect(query)
        return
    query_proxy = query_proxy_for(query, query.proxy)
    samples = query_proxy.patience
    while not (_proxy_attempt(query, query_proxy, samples) or query.exhausted):
        query.fallbacks += 1
        if exact_attempt(query, int(samples / query_proxy.advantage)):
            return
        samples = min(2 * samples, 2**40)


def _proxy_attempt(query: Query, query_proxy: QueryProxy, samples: int) -> bool:
    """Search once on the proxy, offer what is found, and say whether that was valid."""
    # Half of what is left, so that a limit on the samples leaves some for the fallback.
    if (
        path := query.search(query_proxy.motion_check, min(samples, query.samples_left // 2))
    ) is None:
        return False
    return verified(query, query_proxy, query.improved(query_proxy.motion_check, path)) is not None
