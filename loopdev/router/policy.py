"""Which rungs are worth asking: the ladder of the lowest expected cost that keeps the top rung's solve rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from loopdev.router.evidence import Episode

# Tasks by weight, so six recent ones. A rung with fewer is always asked, which is also how a forgotten one comes back.
ENOUGH = 5.5
ENOUGH_FOR_TOP = 50  # it is the last resort, and a few tasks that nobody could solve say little about it
TOLERANCE = 0.005  # of the top rung's solve rate, which a cheaper ladder may give up
UNKNOWN_CHANCE = 0.5
MAX_SEARCHED = 8  # rungs whose every subset is tried. With more, a ladder has at most three, or all

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """For one task. `tasks` is the weight of the evidence behind it."""

    chance: float
    usd: float
    seconds: float
    tasks: float


@dataclass(frozen=True)
class Table:
    """A row for each task and a column for each model, with NaN where nothing is known."""

    models: tuple[str, ...]
    weights: Array
    accepted: Array
    right: Array
    usd: Array
    seconds: Array

    @classmethod
    def of(cls, models: Sequence[str], episodes: Sequence[Episode], weights: Sequence[float]) -> "Table":
        """A spared rung counts as able to do what a lower one did. Else it would be judged on the hard tasks alone."""
        column = {model: number for number, model in enumerate(models)}
        cells = np.full((4, len(episodes), len(models)), np.nan)
        for row, episode in enumerate(episodes):
            for model in column.keys() & episode.spared:
                cells[:2, row, column[model]] = True, any(turn.right for turn in episode.turns)
            for turn in (each for each in episode.turns if each.model in column):
                cells[:, row, column[turn.model]] = turn.accepted, turn.right, turn.usd, turn.seconds
        return cls(tuple(models), np.array(weights, dtype=float), *cells)

    def without(self, rows: NDArray[np.bool_]) -> "Table":
        return replace(self, weights=np.where(rows, 0.0, self.weights))

    def rung(self, model: str) -> Estimate:
        """On the tasks that it was really asked."""
        return self._rungs[model]

    def ladder(self, models: Sequence[str], prices: Mapping[str, float]) -> Estimate:
        """Each rung is judged on the tasks that those before it failed. `prices` are for rungs never asked."""
        pool, reach, chance, usd, seconds = self.weights, 1.0, 0.0, 0.0, 0.0
        quickest = min((each.seconds for each in self._rungs.values() if each.tasks), default=0)
        for model in models:
            # Never yet asked after those rungs, it is taken to do as it does elsewhere.
            own, n = self.rung(model), self.models.index(model)
            usual = own if own.tasks else Estimate(UNKNOWN_CHANCE, prices.get(model, 0), quickest, 0)
            accepted = self.accepted[:, n]
            chance += reach * _mean(self.right[:, n] * (1 if model == models[-1] else accepted), pool, usual.chance)
            usd += reach * _mean(self.usd[:, n], pool, usual.usd)
            seconds += reach * _mean(self.seconds[:, n], pool, usual.seconds)
            reach *= 1 - _mean(accepted, pool, usual.chance)
            pool = pool * (accepted == 0)
        return Estimate(chance, usd, seconds, float(self.weights.sum()))

    @cached_property
    def _rungs(self) -> dict[str, Estimate]:
        found = {}
        for n, model in enumerate(self.models):
            weights = self.weights * ~np.isnan(self.usd[:, n])
            chance, usd, seconds = (_mean(each[:, n], weights, 0) for each in (self.right, self.usd, self.seconds))
            found[model] = Estimate(chance, usd, seconds, float(weights.sum()))
        return found


def choose(table: Table, rungs: Sequence[str], prices: Mapping[str, float], hourly_usd: float) -> tuple[str, ...]:
    """Some of `rungs`, in their order. The last of them is the top one."""
    untried = {model for model in rungs if table.rung(model).tasks < (ENOUGH_FOR_TOP if model == rungs[-1] else ENOUGH)}
    sizes = range(1, len(rungs) + 1) if len(rungs) <= MAX_SEARCHED else (1, 2, 3, len(rungs))
    estimates = {
        ladder: table.ladder(ladder, prices)
        for size in sizes
        for ladder in combinations(rungs, size)
        if untried.issubset(ladder)
    }
    needed = table.ladder(rungs[-1:], prices).chance - TOLERANCE

    def cost(ladder: tuple[str, ...]) -> float:
        return round(estimates[ladder].usd + estimates[ladder].seconds * hourly_usd / 3600, 9)

    # Shorter ladders come first, and so win a tie.
    return min((each for each in estimates if estimates[each].chance >= needed), key=cost, default=tuple(rungs))


def _mean(values: Array, weights: Array, default: float) -> float:
    known = ~np.isnan(values)
    total = weights[known].sum()
    return float(values[known] @ weights[known] / total) if total > 0 else default
