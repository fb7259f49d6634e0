"""A small neural network that gives quantiles, and its training step.

It is plain NumPy because each service has one of its own, which takes a few steps every half hour: a
framework's overhead for one call would be larger than the whole sum.
"""

from itertools import pairwise

import numpy as np

from controlplane.contracts.forecast import LEVELS
from controlplane.prediction.features import WIDTH, compiled
from controlplane.prediction.history import Floats

SIZES = (WIDTH, 56, 32, len(LEVELS))
# The last shape is a shortcut from the features to the outputs.
SHAPES = (*pairwise(SIZES), (WIDTH, len(LEVELS)))
WEIGHTS = sum((inputs + 1) * outputs for inputs, outputs in SHAPES)
MOMENTUM, PATIENCE = 0.9, 0.995
_LEVELS = np.array(LEVELS, np.float32)


class Network:
    def __init__(self, weights: Floats) -> None:
        self.weights = weights
        self.layers: list[tuple[Floats, Floats]] = []  # views of the weights
        start = 0
        for inputs, outputs in SHAPES:
            block = weights[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            self.layers.append((block[:-1], block[-1]))
            start += block.size

    @classmethod
    def untrained(cls, random: np.random.Generator) -> Network:
        network = cls(np.zeros(WEIGHTS, np.float32))
        for matrix, _ in network.layers[:-2]:
            matrix[:] = random.normal(0, np.sqrt(2 / len(matrix)), matrix.shape)
        network.layers[-2][1][:] = np.linspace(-0.5, 1.2, len(LEVELS))
        return network

    def activations(self, rows: Floats) -> list[Floats]:
        """The input, each hidden layer and the output."""
        signals = [rows]
        for matrix, bias in self.layers[:-1]:
            signal = signals[-1].dot(matrix)
            signal += bias
            if len(signals) < len(SIZES) - 1:
                np.maximum(signal, 0, out=signal)
            signals.append(signal)
        signals[-1] += rows.dot(self.layers[-1][0])
        return signals


class Trainer:
    """Adam on the quantile loss. `tail_care` says how much more the rarely exceeded quantiles count."""

    def __init__(self, network: Network, tail_care: float) -> None:
        self.network = network
        self._squares = np.zeros(WEIGHTS, np.uint16)  # the upper half of each float, to save memory
        self._steps = 0
        care = (1 - _LEVELS) ** -np.float32(tail_care) * np.where(_LEVELS > 0.5, 1, 0.7)
        self._care = (care / care.mean()).astype(np.float32)

    def train(self, rows: Floats, labels: Floats, stakes: Floats, batch: int, rate: float) -> None:
        """One pass over the rows. `stakes` weighs each by how much demand a unit of its label stands for."""
        layers, gradient = self.network.layers, Network(np.zeros(WEIGHTS, np.float32))
        momentum = np.zeros(WEIGHTS, np.float32)  # not kept between passes, to save a service's memory
        squares = (self._squares.astype(np.uint32) << 16).view(np.float32)
        for start in range(0, len(rows), batch):
            part = slice(start, start + batch)
            *signals, outputs = self.network.activations(rows[part].astype(np.float32, copy=False))
            slope = _loss_slope(outputs, labels[part], stakes[part], _LEVELS, self._care)
            np.dot(signals[0].T, slope, out=gradient.layers[-1][0])
            for depth in reversed(range(len(signals))):
                np.dot(signals[depth].T, slope, out=gradient.layers[depth][0])
                slope.sum(axis=0, out=gradient.layers[depth][1])
                if depth:
                    slope = slope.dot(layers[depth][0].T)
                    slope *= signals[depth] > 0
            self._steps += 1
            step = np.float32(rate * np.sqrt(1 - PATIENCE**self._steps))
            _adam(self.network.weights, gradient.weights, momentum, squares, step)
        self._squares = ((squares.view(np.uint32) + 2**15) >> 16).astype(np.uint16)


@compiled
def _loss_slope(outputs: Floats, labels: Floats, stakes: Floats, levels: Floats, care: Floats) -> Floats:
    """Labels are squashed, but a miss costs pods. So large outputs count for more, within a limit."""
    slope = np.empty_like(outputs)
    for row in range(len(outputs)):
        for column in range(len(levels)):
            output = outputs[row, column]
            weight = min(30.0, stakes[row] * (1 + abs(output)) ** 2) * care[column] / len(outputs)
            slope[row, column] = ((output > labels[row]) - levels[column]) * weight
    return slope


@compiled
def _adam(weights: Floats, gradient: Floats, momentum: Floats, squares: Floats, step: np.float32) -> None:
    tiny = np.float32(1e-18)  # keeps the averages of a dead unit out of the slow, denormal range
    for index in range(len(weights)):
        slope = gradient[index]
        momentum[index] += np.float32(1 - MOMENTUM) * (slope - momentum[index]) + tiny
        squares[index] += np.float32(1 - PATIENCE) * (slope * slope - squares[index]) + tiny
        weights[index] -= step * momentum[index] / (np.sqrt(squares[index]) + np.float32(1e-8))
