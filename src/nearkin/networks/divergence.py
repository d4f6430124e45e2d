"""Tells training that has diverged from a loss that the data make large."""

import math

import numpy as np

from .._base.caching import cached_property
from .._kernels import kernels
from .._kernels.network_protocol import NUMBERS, Examples, Network
from .._kernels.protocol import Job
from .history import History

_SAMPLE_ROWS = 200
_EXPLOSION = 1e6  # it leaves units dead or saturated, even if the loss comes down again


class Guard:
    """Watches one call's epochs, and updates the history's `untrained_loss`.

    A loss is too high if it is far above that of an untrained network, and also above where the
    call began. A sample of the rows clears most calls; it may miss an outlier, so all rows decide.
    """

    def __init__(
        self, network: Network, examples: Examples, history: History, rate: float, job: Job
    ) -> None:
        self._network, self._examples, self._rate, self._job = network, examples, rate, job
        self._start = network._replace(parameters=network.parameters.copy())
        order = examples.order
        self._sample = examples._replace(order=order[:: -(-len(order) // _SAMPLE_ROWS)].copy())
        losses = [history.untrained_loss]
        if not history.losses:
            losses.append(kernels().mean_loss(network, self._sample, job))
        if network.output == NUMBERS:  # the loss of answering 0
            targets = examples.targets[order]
            losses.append(np.einsum("ij,ij->", targets, targets, dtype=float) / 2 / len(order))
        self._untrained = history.untrained_loss = float(max(losses))

    def check_epoch(self, loss: float) -> None:
        if not (math.isfinite(loss) and np.isfinite(self._network.parameters).all()):
            raise self._diverged(loss)
        if loss > _EXPLOSION * self._untrained and loss > _EXPLOSION * self._first_loss:
            raise self._diverged(loss)

    def check_end(self, factor: float) -> None:
        """Weights can explode and yet stay finite, also in the very last step."""
        limit = factor * self._untrained
        if not kernels().mean_loss(self._network, self._sample, self._job) <= limit < math.inf:
            loss = kernels().mean_loss(self._network, self._examples, self._job)
            if not loss <= max(limit, self._first_loss) < math.inf:
                raise self._diverged(loss)

    @cached_property
    def _first_loss(self) -> float:
        return kernels().mean_loss(self._start, self._examples, self._job)

    def _diverged(self, loss: float) -> ValueError:
        size = f"of {loss:.3g}" if math.isfinite(loss) else "that overflows"
        return ValueError(
            f"training diverged, to a loss {size}: lower the learning rate "
            f"(learning_rate_init={self._rate}), and scale the data if scale=False"
        )
