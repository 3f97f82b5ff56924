"""Our planners under class names, for OMPL's ``SimpleSetup`` and ``Benchmark``.

Each is ``bridge.OmplPlanner`` with its planner filled in, and takes the same further arguments.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from mlsbmp._support.values import instance, shallow_copy
from mlsbmp.bridge.adapter import OmplPlanner
from mlsbmp.errors import ModelError
from mlsbmp.planners.core.choice import choose
from mlsbmp.planners.core.planner import Planner
from mlsbmp.protocols import Array
from mlsbmp.registry import MODELS
from mlsbmp.result import Result


class _Named(OmplPlanner):
    _name: ClassVar[str]

    def __init__(self, si: Any, **options: Any) -> None:
        super().__init__(si, self._planner(), **options)

    def _planner(self) -> Planner:
        return choose(self._name, {}, None)


class RRTConnect(_Named):
    """``rrt-connect``, on exact checks. It takes ``sampler``, ``constraint`` and ``manifold``."""

    _name = "rrt-connect"


class ClearanceRRT(_Named):
    """``clearance-rrt``: plans on a proxy, and returns only what the space's checker accepts.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        proxy: Any object with ``clearance(q)``. By default an ``ArmProxy`` if the checker is a
            ``bridge.ValidityChecker``; with any other, exact checks stand in, as a fallback.
        **options: Those of ``RRTConnect``.
    """

    _name = "clearance-rrt"

    def __init__(self, si: Any, proxy: Any = None, **options: Any) -> None:
        super().__init__(si, proxy=proxy, **options)


class RRTstar(_Named):
    """``rrtstar``: shortens a path until it is told to stop, or meets the objective's threshold.

    It takes a ``sampler`` and a ``cost_to_go``.
    """

    _name = "rrtstar"

    def _planner(self) -> Planner:
        return shallow_copy(super()._planner(), runs_unlearned=True)


class InformedRRTstar(RRTstar):
    """``informed-rrtstar``: once it has a path, it samples and keeps only what could improve it."""

    _name = "informed-rrtstar"


class NeuralRRTstar(InformedRRTstar):
    """``neural-rrtstar``. With a ``bridge.MapChecker`` its sampler is the shipped one by default.

    With another checker and no sampler, uniform samples stand in, as a fallback.
    """

    _name = "neural-rrtstar"


class LearnedInformedRRTstar(InformedRRTstar):
    """``learned-informed-rrtstar``. With a ``bridge.MapChecker`` it has the shipped cost-to-go.

    With another checker and no cost-to-go, the straight line stands in, as a fallback.
    """

    _name = "learned-informed-rrtstar"


class StrOLL(_Named):
    """``stroll``: checks the edges of a roadmap in the order that a learned policy chooses.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        edge_selector: A model of ``stroll``, or any object with ``score(features)``. By default
            the shipped policy.
        **options: Also ``roadmap``, a ``LazyRoadmap`` to use and add to.
    """

    _name = "stroll"

    def __init__(self, si: Any, edge_selector: Any = None, **options: Any) -> None:
        super().__init__(si, edge_selector=edge_selector, **options)


class LazyPRM(_Named):
    """``lazy-prm``: checks the edges of a roadmap in the order that a fixed rule gives.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        selector: The rule: forward, backward, alternating, prior or posterior.
        **options: Also ``roadmap``, a ``LazyRoadmap`` to use and add to.
    """

    _name = "lazy-prm"

    def __init__(self, si: Any, selector: str = "alternating", **options: Any) -> None:
        super().__init__(si, **options)
        self.method = self.method.using({}, {"selector": selector})


class KinoRRT(_Named):
    """``kino-rrt``, for ``ompl.control``: a tree of random controls, closed by optimisation."""

    _name = "kino-rrt"


class KinoRRTstar(_Named):
    """``kino-rrtstar``, for ``ompl.control``: RRT* on a learned ``steering`` controller."""

    _name = "kino-rrtstar"


class RLRRT(_Named):
    """``rl-rrt``, for ``ompl.control``: a tree that a policy extends. It takes ``steering``."""

    _name = "rl-rrt"


class _KeepsRoadmap(_Named):
    """Unless it is given a roadmap, it keeps one of its own until ``clear``."""

    def __init__(self, si: Any, roadmap: Any = None, **options: Any) -> None:
        self._given = roadmap and instance(roadmap, MODELS["roadmap"], "roadmap")
        super().__init__(si, roadmap=roadmap, **options)
        self.roadmap = self._given or MODELS["roadmap"]()

    def clear(self) -> None:
        super().clear()
        self.roadmap = self._given or MODELS["roadmap"]()

    def _run(self, problem: Any, method: Planner, *rest: Any) -> Result:
        try:
            return super()._run(problem, method.using({"roadmap": self.roadmap}), *rest)
        except ModelError:
            if self._given:
                raise
        self.roadmap = MODELS["roadmap"]()  # The setup has changed since the last one was made.
        return super()._run(problem, method.using({"roadmap": self.roadmap}), *rest)


class PRMRL(_KeepsRoadmap):
    """``prm-rl``, for ``ompl.control``. It takes ``steering``, and uses and adds to ``roadmap``."""

    _name = "prm-rl"


class RoGuE(_KeepsRoadmap):
    """``rogue``, for ``ompl.control``. It takes ``steering``, and uses and adds to ``roadmap``."""

    _name = "rogue"


class L2RRT(_Named):
    """``l2rrt``, for ``ompl.control``. A ``System``'s ``bridge.simple_setup`` has all it needs.

    Args:
        si: The ``ompl.control.SpaceInformation``.
        latent: A model from ``train``.
        observe: Takes a state's numbers, and returns what the model sees. By default those numbers.
        scene: The vector or picture of the obstacles.
        **options: Also ``confidence`` and ``fallback``, as in ``plan``.
    """

    _name = "l2rrt"

    def __init__(
        self,
        si: Any,
        latent: Any = None,
        *,
        observe: Callable[[Array], Any] | None = None,
        scene: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(si, latent=latent, **options)
        self.method = shallow_copy(self.method, _observe=observe, _scene=scene)
