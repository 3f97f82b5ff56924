"""``mlsbmp list``."""

from typing import Annotated

import typer

from mlsbmp.planners.core import methods as registry


def list_planners(
    name: Annotated[str | None, typer.Argument(help="Show this one's parameters.")] = None,
) -> None:
    """List the planners."""
    if name is not None:
        method = registry.find(name)[1]
        print(method.summary, f"It takes: {', '.join(method.components) or 'no components'}.")
        for key, parameter in method.parameters.items():
            print(f"{key:40}{parameter.wanted}")
        return
    defaults = {
        registry.ARM_DEFAULT: " The default for arms.",
        registry.MAP_DEFAULT: " The default on maps.",
        "rogue": " The default for vehicles.",
        "l2rrt": " The default for systems.",
        "kino-rrt": " The default for vehicles without a model.",
    }
    for key, method in registry.METHODS.items():
        print(f"{key:26}{method.summary}{defaults.get(key, '')}")
