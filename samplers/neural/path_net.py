"""The network of the Neural RRT* sampler."""

import numpy as np

from mlsbmp.errors import ModelError
from mlsbmp.models.network import Network
from mlsbmp.native.calls import RUNNING
from mlsbmp.samplers.neural.corridor import CELLS
from mlsbmp.samplers.neural.patches import INPUTS

_BATCH = 256  # Small enough for the layers to stay in the processor's cache.


class PathNet(Network):
    """Gives each cell of a block its chance of lying on a shortest path, and of a turn there."""

    name = "neural-rrtstar"
    role = "sampler"
    inputs = "corridor-1"

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Return (n, 2, 64) chances for n rows of ``patches``; NaN once a query is out of time."""
        if len(inputs) <= _BATCH:
            return self.session.run(None, {"inputs": inputs})[0]
        chances, stop = np.empty((len(inputs), 2, CELLS), np.float32), RUNNING.get()
        for at in range(0, len(inputs), _BATCH):
            chances[at : at + _BATCH] = np.nan if stop() else self.predict(inputs[at : at + _BATCH])
        return chances

    def try_out(self) -> None:
        session = self.session
        takes = [(entry.name, entry.type, entry.shape[1:]) for entry in session.get_inputs()]
        if takes != [("inputs", "tensor(float)", [INPUTS])]:
            raise ModelError(f"its graph takes {takes}, not n x {INPUTS} floats")
        if (shape := self.predict(np.zeros((3, INPUTS), np.float32)).shape) != (3, 2, CELLS):
            raise ModelError(f"its graph gives the shape {shape}, not {(3, 2, CELLS)}")
