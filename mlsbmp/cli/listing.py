"""``mlsbmp list``."""

import inspect
from typing import Annotated, Any

import typer

from mlsbmp import registry


def list_planners(
    name: Annotated[str | None, typer.Argument(help="Show this planner's parameters.")] = None,
) -> None:
    """List the planners, and the models that 'mlsbmp train' makes; those of plug-ins too."""
    if name is not None:
        planner = registry.PLANNERS[name]
        print(_summary(planner), f"It takes: {', '.join(planner.roles) or 'no components'}.")
        for key, parameter in planner.parameters.items():
            print(f"{key:40}{parameter.wanted}")
        return
    for key, planner in registry.PLANNERS.items():
        if not key.startswith("attached:"):
            print(f"{key:25} {_summary(planner)}")
    print(f"{'attached:NAME':25} Any of the ompl: planners as attach runs it, on lazy checks.")
    print("\nTo train:", ", ".join(registry.RECIPES))
    print("Models:", ", ".join(registry.MODELS))


def _summary(planner: Any) -> str:
    return inspect.cleandoc(planner.__doc__).partition("\n")[0]
