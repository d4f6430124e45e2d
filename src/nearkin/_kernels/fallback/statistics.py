"""Sums over rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles, Job, Reals
from .common import kernel, read_only, sum_over_parts, summing_kernel


def column_sums(rows: Reals, origin: Doubles, weights: Doubles, job: Job) -> Doubles:
    rows, origin, weights = read_only(rows), read_only(origin), read_only(weights)
    return sum_over_parts(
        len(rows), 4 * rows.size, job, lambda part: _column_sums(rows[part], origin, weights[part])
    )


@kernel
def _column_sums(rows: Reals, origin: Doubles, weights: Doubles) -> Doubles:
    sums = np.zeros((2, len(origin)))
    for row, weight in enumerate(weights):
        for column in range(len(origin)):
            difference = rows[row, column] - origin[column]
            sums[0, column] += weight * difference
            sums[1, column] += weight * difference * difference
    return sums


def stack_columns(columns: list[Reals], job: Job) -> Reals:
    values: Reals = np.empty((len(columns[0]), len(columns)), columns[0].dtype)
    step = 2048  # rows that stay in the cache while each column is written across them
    for begin in range(0, len(values), step):
        for target, column in zip(values[begin : begin + step].T, columns, strict=True):
            target[:] = column[begin : begin + step]
    return values


def largest(values: Reals, job: Job) -> float:
    """Without their signs, floats rise with their bits, and NaN is the highest."""
    bits = read_only(values.reshape(-1).view(f"i{values.itemsize}"))
    unsigned = bits.dtype.type(np.iinfo(bits.dtype).max)
    return float(bits.dtype.type(_highest(bits, unsigned)).view(values.dtype))


@kernel
def _highest(bits: NDArray[Any], mask: Any) -> Any:
    highest = bits.dtype.type(0)
    for place in range(len(bits)):
        highest = max(highest, bits.dtype.type(bits[place] & mask))
    return highest


def cross_products(
    rows: Reals, origin: Doubles, weights: Doubles | None, series: Doubles, rough: bool, job: Job
) -> Doubles:
    height, step = len(origin) + 1, max(512, (1 << 16) // len(origin))
    series, square = series.reshape(len(series), len(rows)), 0 if weights is None else height
    by_column = not rows.flags.c_contiguous
    rows, origin = read_only(rows), read_only(origin)

    def of_part(part: slice) -> Doubles:
        sums = np.zeros((height, square + len(series)))
        shape = min(step, part.stop - part.start), height
        room = np.empty(shape, rows.dtype if rough else np.float64, "F" if by_column else "C")
        with np.errstate(all="ignore"):
            for begin in range(part.start, part.stop, step):
                block = slice(begin, min(begin + step, part.stop))
                centred = room[: part.stop - begin]
                if by_column:
                    np.subtract(rows[block], origin, out=centred[:, :-1])
                    centred[:, -1] = 1
                else:  # NumPy would make a short loop of each row
                    _centre(rows[block], origin, centred)
                if len(series):
                    sums[:, square:] += (series[:, block] @ centred).T
                if weights is not None:
                    if (weights[block] != 1).any():
                        centred *= np.sqrt(weights[block, None])
                    sums[:, :square] += centred.T @ centred
        return sums

    return sum_over_parts(len(rows), rows.size * (8 + square / 8), job, of_part)


@kernel
def _centre(rows: Reals, origin: Doubles, centred: Reals) -> None:
    for row in range(len(rows)):
        for column in range(len(origin)):
            centred[row, column] = rows[row, column] - origin[column]
        centred[row, len(origin)] = 1


def project(rows: Reals, origin: Doubles, coefficients: Doubles, job: Job) -> Doubles:
    return _project(read_only(rows), read_only(origin), read_only(coefficients))


@summing_kernel
def _project(rows: Reals, origin: Doubles, coefficients: Doubles) -> Doubles:
    results = np.empty(len(rows))
    for row in range(len(rows)):
        total = 0.0
        for column in range(len(origin)):
            total += _difference(rows[row, column], origin[column]) * coefficients[column]
        results[row] = total + coefficients[-1]
    return results


@kernel
def _difference(value: float, origin: float) -> float:
    """Apart from the sum, which may be reordered, so that this is done first."""
    return value - origin


def rescale(rows: Reals, steps: Doubles, low: float, results: Reals, job: Job) -> None:
    _rescale(read_only(rows), read_only(steps), float(low), results)


@kernel
def _rescale(rows: Reals, steps: Doubles, low: float, results: Reals) -> None:
    fills, origin, scales = steps[0], steps[1], steps[2]
    for row in range(len(rows)):
        for column in range(len(origin)):
            value, fill = rows[row, column], fills[column]
            filled = value if value == value else fill
            results[row, column] = (filled - origin[column]) / scales[column] + low
