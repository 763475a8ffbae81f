"""Which rungs to ask and which wins to audit: the cheapest way that keeps the top rung's rate of right answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from loopdev.router.evidence import ENOUGH
from loopdev.router.table import Table
from loopdev.router.wrong_accepts import Risk, WrongAccepts

TOLERANCE = 0.009  # the share of tasks that may end in a wrong answer which the top rung would not have given
MAX_SEARCHED = 7  # rungs below the top whose every subset is tried
WORTH_TRYING = 0.25  # of the top rung's cost, for a rung beyond those
SAMPLE = 0.03  # of cheap wins, audited however well things look
BEFORE_SAMPLING = 20  # cheap wins by weight
DOUBT = 0.28  # wrong accepts for each refusal, assumed of checks that no judge follows

Ladder = tuple[str, ...]


@dataclass(frozen=True)
class Choice:
    """`audits` is the share of each cheap rung's wins to audit. `wrong` and `usd` are expected, for one task."""

    ladder: Ladder
    audits: Mapping[str, float]
    risks: Mapping[str, Risk]
    wrong: float
    usd: float


@dataclass(frozen=True)
class Policy:
    """`rungs` are in order, the top one last, and `prices` are for those never asked.

    `audit_usd` is what an audit should cost, and None where nobody can make one. `has_judge` says whether a judge
    looks at every answer that the checks accept.
    """

    table: Table
    rungs: Sequence[str]
    prices: Mapping[str, float]
    hourly_usd: float = 0
    audit_usd: float | None = None
    has_judge: bool = False

    def choose(self) -> Choice:
        """The top rung is always the last resort.

        Doubt counts half against a ladder, since audits dispel it, and only on the rungs that are asked.
        """
        wrong_accepts = self._wrong_accepts(self._doubt / 2)
        choices = [self._assess(ladder, wrong_accepts) for ladder in self._ladders(wrong_accepts)]
        allowed = max(self._allowed, choices[0].wrong)  # the shortest has only rungs that must be tried
        # Shorter ladders come first, and so win a tie.
        best = min((each for each in choices if each.wrong <= allowed + 1e-9), key=lambda each: round(each.usd, 9))
        return self.assess(best.ladder)

    def assess(self, ladder: Ladder) -> Choice:
        return self._assess(ladder, self._wrong_accepts(self._doubt))

    def _assess(self, ladder: Ladder, wrong_accepts: WrongAccepts) -> Choice:
        """A wrong answer that is found costs a repair, at the top rung's price."""
        reach, usd, cost, wins = 1.0, 0.0, 0.0, dict[str, float]()
        for number, model in enumerate(ladder, 1):
            step = self.table.step(ladder[:number], self.prices)
            cost = step.usd + step.seconds * self.hourly_usd / 3600
            usd, wins[model], reach = usd + reach * cost, reach * step.chance, reach * (1 - step.chance)
        risks = {model: wrong_accepts.risk(model, late=model != ladder[0]) for model in ladder}
        unseen = {model: self._unseen(risks[model]) for model in ladder}
        audits, wrong = self._audits(wins, unseen), 0.0
        for model in ladder:
            share, risk = audits.get(model, 0), risks[model]
            left = unseen[model] * (1 - share)
            usd += wins[model] * (share * self._audit_cost + (risk.wrong - left) * cost)
            wrong += wins[model] * left
        return Choice(ladder, audits, risks, wrong, usd)

    def _audits(self, wins: Mapping[str, float], unseen: Mapping[str, float]) -> dict[str, float]:
        """The likeliest to be wrong go first, until few enough wrong answers are left."""
        if self.audit_usd is None:
            return {}
        shares = dict.fromkeys(list(wins)[:-1], 0.0)
        excess = sum(wins[model] * unseen[model] for model in wins) - self._allowed
        for model in sorted(shares, key=unseen.__getitem__, reverse=True):
            wrong = wins[model] * unseen[model]
            shares[model] = min(1, max(self._sample, excess / wrong if wrong else 0))
            excess -= wrong * shares[model]
        return shares

    def _ladders(self, wrong_accepts: WrongAccepts) -> Iterator[Ladder]:
        *cheap, top = self.rungs
        untried = [model for model in cheap if self.table.rung(model).tasks < ENOUGH]
        measured = [model for model in cheap if model not in untried]
        if len(cheap) > MAX_SEARCHED:
            untried = [model for model in untried if self._is_worth_trying(model)][:1]
            measured.sort(key=lambda model: self._assess((model, top), wrong_accepts).usd)
            measured = measured[: MAX_SEARCHED - len(untried)]
        for size in range(len(measured) + 1):
            for some in combinations(measured, size):
                yield *(model for model in cheap if model in untried or model in some), top

    def _is_worth_trying(self, model: str) -> bool:
        """A new rung is asked where the cheaper ones have failed, so it seldom wins, and must be cheap to pay."""
        own, top = (self.table.step((each,), self.prices).usd for each in (model, self.rungs[-1]))
        return model in self.rungs[:MAX_SEARCHED] or own <= WORTH_TRYING * top

    def _unseen(self, risk: Risk) -> float:
        return risk.hidden if self.has_judge else risk.wrong

    def _wrong_accepts(self, doubt: float) -> WrongAccepts:
        return WrongAccepts.of(self.table, self.rungs[-1], doubt)

    @property
    def _doubt(self) -> float:
        """There is any only where an audit can settle it, and no judge will."""
        return 0 if self.audit_usd is None or self.has_judge else DOUBT

    @cached_property
    def _allowed(self) -> float:
        return TOLERANCE + self._unseen(self._wrong_accepts(0).risk(self.rungs[-1], late=False))

    @cached_property
    def _audit_cost(self) -> float:
        return self.table.audit_cost(self.audit_usd or 0)

    @cached_property
    def _sample(self) -> float:
        cheap = [self.table.models.index(model) for model in self.rungs[:-1]]
        wins = self.table.weights @ np.any(self.table.right[:, cheap] == 1, axis=1)
        return SAMPLE if wins >= BEFORE_SAMPLING else 0
