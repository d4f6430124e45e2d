"""What a back end must compute to train a multilayer network and to run it."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .protocol import Indices, Job, Reals

IDENTITY, RELU, TANH, SIGMOID = range(4)

# The last layer's function and its loss:
NUMBERS = 0  # none, and half the squared error, summed over the outputs
PROBABILITIES = 1  # a sigmoid if there is one unit and else the softmax, and the log loss
SIGMOIDS = 2  # sigmoids of the network's steepness, and half the squared error

PADDING = 64


class Network(NamedTuple):
    """All of its reals, and those of the rows that it meets, have one type.

    The layers follow each other in `parameters`, each as its biases and then a row of weights for
    each of its inputs. PADDING elements follow the last.
    """

    widths: Indices  # from the inputs to the outputs
    activation: int
    output: int
    steepness: float
    centre: Reals  # an input is (column - centre) * scale
    scale: Reals
    parameters: Reals


class Examples(NamedTuple):
    rows: Reals
    targets: Reals  # rows x outputs for NUMBERS, else rows x 1: the class's number
    weights: Reals | None  # with a mean of 1 over `order`
    order: NDArray[np.int64]  # the rows to use


class Optimiser(NamedTuple):
    """A batch of n rows steps on (its weighted losses + alpha / 2 * its squared weights) / n."""

    adam: bool
    nesterov: bool
    rate: float
    alpha: float
    momentum: float  # Adam's beta 1
    beta_2: float
    epsilon: float
    batch: int
    steps_taken: int
    moments: Reals  # 2 x parameters: Adam's two, or the velocities and a row unused


class NetworkKernels(Protocol):
    def network_outputs(self, network: Network, rows: Reals, job: Job) -> Reals: ...

    def mean_loss(self, network: Network, examples: Examples, job: Job) -> float: ...

    def train_epoch(
        self, network: Network, examples: Examples, optimiser: Optimiser, job: Job
    ) -> tuple[float, float]:
        """Changes the parameters and the moments in place.

        Returns the mean loss and the mean penalty of the rows, each taken just before its step.
        """
