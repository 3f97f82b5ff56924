"""The recipe for ``manifold``, which is ``Manifold.fit`` with the default radius."""

from mlsbmp.errors import InputError
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.training.recipe import Recipe, TrainingRun


class ManifoldRecipe(Recipe):
    """Fits charts to a pair: demonstrations, and the constraint that they keep."""

    name = Manifold.name

    def fit(self, run: TrainingRun) -> Manifold:
        if not (isinstance(self.source, tuple) and len(self.source) == 2):
            raise InputError("manifold learns from a pair: demonstrations, and their constraint")
        return Manifold.fit(*self.source, seed=self.seed)
