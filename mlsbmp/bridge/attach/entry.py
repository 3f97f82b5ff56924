"""``attach``: learned components in a user's own script."""

from typing import Any

from ompl import base as ob
from ompl import control as oc
from ompl import geometric as og

from mlsbmp._support.values import flag, whole
from mlsbmp.bridge.attach.bare_planner import AttachedPlanner
from mlsbmp.bridge.attach.components import Components
from mlsbmp.bridge.attach.planner import Attached
from mlsbmp.bridge.attach.setup_methods import attached_class
from mlsbmp.bridge.attach.wiring import connect, wire
from mlsbmp.collision.online.experience import Experience
from mlsbmp.errors import InputError, shown
from mlsbmp.protocols import CostToGo, Proxy, Sampler, Stop
from mlsbmp.samplers.mixture import uniform_share_of


def attach(
    setup: Any,
    sampler: Sampler | None = None,
    proxy: Proxy | None = None,
    cost_to_go: CostToGo | None = None,
    stop: Stop | None = None,
    *,
    steering: Any = None,
    experience: Experience | None = None,
    lazy: bool | None = None,
    uniform_share: float | None = None,
    seed: int | None = None,
) -> Attached:
    """Make a script plan with fewer checks; or with a sampler, a proxy, a cost-to-go or a stop.

    With no component, the planner searches on lazy checks, which learn from the script's own
    checker as it goes. If the setup has no planner, it gets ours.

    The setup is then used as before. Every exact solution has passed the user's own checker, also
    after ``simplifySolution``. Attaching again replaces the components. One that has
    ``bind(problem)`` is bound anew for each ``solve``.

    Args:
        setup: A ``SimpleSetup``, geometric or with controls, that has its validity checker.
            Or a geometric planner, in a script that has no setup.
        sampler: Any object with ``sample(n, rng)``.
        proxy: Any object with ``clearance(q)``.
        cost_to_go: Any object with ``estimate(q, goal)``. It chooses and orders the samples.
        stop: Any object with ``should_stop``. It ends an optimal planner before the time limit.
        steering: A learned steering, which chooses the controls of an ``ompl.control`` setup.
        experience: What lazy checks have learned in earlier queries. Each ``solve`` adds to it.
        lazy: Whether to check lazily. By default it does with an experience or with no component,
            unless the checker proves too quick for that to pay.
        uniform_share: The share of samples that the planner still draws in its own way. By
            default the sampler's own ``uniform_share``, or else 0.2.
        seed: Seeds the sampler. By default it is drawn from OMPL's random numbers.

    Returns:
        An object whose ``stats`` describe the last ``solve``. If a planner was given, this is the
        planner to call in its place.
    """
    if not isinstance(setup, og.SimpleSetup | oc.SimpleSetup | ob.Planner):
        raise InputError(f"attach needs a SimpleSetup or a planner of OMPL's, got {shown(setup)}")
    if isinstance(setup, ob.Planner) and isinstance(
        setup.getSpaceInformation(), oc.SpaceInformation
    ):
        raise InputError(
            f"{type(setup).__name__} plans with controls; "
            "set it as the planner of an ompl.control.SimpleSetup, and attach to that"
        )
    seed = None if seed is None else whole(seed, "seed")
    share = None if uniform_share is None else uniform_share_of(None, uniform_share)
    given: dict[str, Any] = {
        "sampler": sampler,
        "proxy": proxy,
        "cost_to_go": cost_to_go,
        "stop": stop,
    }
    given["steering"] = steering
    given = {role: part for role, part in given.items() if part is not None}
    may_step_aside = lazy is None and (experience is not None or not given)
    lazy = may_step_aside if lazy is None else flag(lazy, "lazy")
    if lazy and proxy is not None:
        raise InputError("a proxy takes the place of lazy checks; give Experience(proxy) instead")
    if experience is not None:
        if not lazy:
            raise InputError("an experience is for lazy checks, so it cannot go with lazy=False")
        given["experience"] = experience
    components = Components(given, share, seed, lazy, may_step_aside)
    if isinstance(setup, oc.SimpleSetup):
        from mlsbmp.bridge.attach.control import attach_control

        return attach_control(setup, components)
    if steering is not None:
        raise InputError(
            "a steering chooses controls, and a geometric setup has none; "
            "attach it to an ompl.control.SimpleSetup"
        )
    if isinstance(setup, ob.Planner):
        return _around(setup, components)
    attached = wire(setup, None, components)
    if not hasattr(setup, "_attached"):
        setup.__class__ = attached_class(setup.__class__)
    return attached


def _around(planner: Any, components: Components) -> Attached:
    si, definition = planner.getSpaceInformation(), planner.getProblemDefinition()
    again = isinstance(planner, Attached)
    attached = planner if again else AttachedPlanner(si)
    connect(attached, si, definition, planner.planner if again else planner, components)
    if definition is not None:
        attached.setProblemDefinition(definition)
    return attached
