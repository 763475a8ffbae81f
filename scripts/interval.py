"""The benchmarks' 95% intervals, by a seeded bootstrap."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000


def ratio(above: Sequence[float], below: Sequence[float]) -> list[float] | None:
    """Of sum(above) / sum(below), resampling their pairs. None where `below` could well be nothing."""
    picks = np.random.default_rng(0).integers(len(above), size=(RESAMPLES, len(above)))
    tops, bottoms = (np.array(each, dtype=float)[picks].sum(axis=1) for each in (above, below))
    ratios = np.divide(tops, bottoms, out=np.full(RESAMPLES, np.inf), where=bottoms > 0)
    ends = np.quantile(ratios, [0.025, 0.975], method="nearest")
    return [round(float(end), 6) for end in ends] if np.isfinite(ends).all() else None


def mean(values: Sequence[float]) -> list[float] | None:
    return ratio(values, [1] * len(values))


def median(values: Sequence[float]) -> list[float]:
    picks = np.random.default_rng(0).choice(np.array(values, dtype=float), size=(RESAMPLES, len(values)))
    return [round(float(end), 3) for end in np.quantile(np.median(picks, axis=1), [0.025, 0.975])]
