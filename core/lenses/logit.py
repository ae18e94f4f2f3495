"""The logit lens: the model's own head reads each layer as it is."""

from torch import Tensor

from thinkin.core.readout.lens import Lens


class LogitLens(Lens):
    def translate(self, states: Tensor) -> Tensor:
        return states
