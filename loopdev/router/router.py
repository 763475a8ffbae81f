"""One question to one role: pick the rung that fits, reserve, call, settle, and retry within bounds."""

import hashlib
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from loopdev import leaks, progress
from loopdev.errors import NotVerified, OutOfBudget
from loopdev.ledger.events import Ending, Reserved, Settled, Usage
from loopdev.ledger.ledger import Ledger
from loopdev.money import ZERO, dollars
from loopdev.progress import Status
from loopdev.router import fitting
from loopdev.router.backends.interface import Backend, Request
from loopdev.router.fitting import Fit
from loopdev.router.models import Model, Role
from loopdev.router.prompt import Prompt
from loopdev.router.routing import Routing

log = logging.getLogger(__name__)

TRIES = 3  # per rung, for failures of the provider
BACKOFF = 1  # seconds, doubling
MAX_REPLY = 1_000_000  # characters
_ANSWERED = (Ending.COMPLETE, Ending.CUT, Ending.DECLINED, Ending.LEAKED)
_UNBILLED = (Ending.BUSY, Ending.REFUSED, Ending.TOO_LONG)
_FINAL_PROMPT = 25_000  # bytes of a typical prompt to the review or the judge


class ProviderDown(NotVerified):
    """No rung of a role gave an answer."""


@dataclass(frozen=True)
class Answer:
    text: str
    ending: Ending
    model: str


@dataclass
class Router:
    ledger: Ledger
    routing: Routing
    backends: Mapping[str, Backend]
    throttle: Callable[[float], None] = time.sleep

    def ask(self, key: str, role: Role, prompt: Prompt, *, rung: int = 0, final: bool = False) -> Answer:
        """Ask from `rung` upwards until a provider answers. Only a `final` request may spend what is held back.

        Raises OutOfBudget when no model fits the money left, and ProviderDown when none answers.
        """
        ladder = self.routing.routes[role].ladder
        prompt, problem = prompt.cleaned(), ""
        for step in range(min(rung, len(ladder) - 1), len(ladder)):
            squeeze = 1
            for attempt in range(TRIES):
                name = f"{key}#{step}.{attempt}"
                known = name in self.ledger.reserved
                settled = self._once(name, role, prompt, step, squeeze, final)
                model = self.ledger.reserved[name].model
                if settled.ending in _ANSWERED:
                    return Answer(settled.text, settled.ending, model)
                problem = f"{model} did not answer: {settled.text}"
                log.warning("%s", problem)
                if settled.ending is Ending.REFUSED:
                    break
                if settled.ending is Ending.TOO_LONG:
                    squeeze *= 3
                elif not known and attempt < TRIES - 1:
                    self.throttle(BACKOFF * 2**attempt)
        raise ProviderDown(problem)

    def is_local(self, role: Role, rung: int) -> bool:
        ladder = self.routing.routes[role].ladder
        return self.routing.prices[ladder[min(rung, len(ladder) - 1)]].free

    def can_afford(self, role: Role, *, final: bool = False) -> bool:
        """Whether the smallest request to `role` still fits."""
        return self.fit(role, Prompt("", "x" * 2000), final=final) is not None

    @property
    def held_back(self) -> Decimal:
        """What one review and one judgement may need, up to a third of the budget."""
        ladders = [route.ladder for role, route in self.routing.routes.items() if role in (Role.REVIEW, Role.JUDGE)]
        needs = (self.routing.prices[ladder[0]].worst_case(_FINAL_PROMPT, fitting.MAX_OUTPUT) for ladder in ladders)
        return min(sum(needs, ZERO), round(self.ledger.budget / 3, 6))

    def fit(
        self, role: Role, prompt: Prompt, rung: int = 0, squeeze: int = 1, *, final: bool = False
    ) -> tuple[Model, Fit] | None:
        """The rung that was asked for, else a cheaper one; failing those, the cheapest with less context."""
        route = self.routing.routes[role]
        money = max(ZERO, self.ledger.left - (ZERO if final else self.held_back))
        models = (*route.ladder[rung::-1], *route.cheaper)
        for model, floor in (*((model, fitting.MIN_CONTEXT) for model in models), (models[-1], 0)):
            price, backend = self.routing.prices[model], self.backends[model.backend]
            context, output = fitting.allowance(self.ledger.budget, price), fitting.MAX_OUTPUT
            if window := backend.window(model.name):
                room, output = fitting.local_limits(prompt, window)
                context = min(context, room)
            if fit := fitting.to_money(
                prompt, price, money, context // squeeze, floor=floor, may_cache=backend.may_cache
            ):
                return model, replace(fit, max_tokens=min(output, fit.max_tokens))
        return None

    def _once(self, key: str, role: Role, prompt: Prompt, rung: int, squeeze: int, final: bool) -> Settled:
        digest = hashlib.sha256("\0".join((prompt.system, *prompt.context, prompt.task)).encode()).hexdigest()[:16]
        if known := self.ledger.bought(key, digest):
            return known
        fitted = self.fit(role, prompt, rung, squeeze, final=final)
        if fitted is None:
            held = (
                f", of which {dollars(self.held_back)} is held for the review" if self.held_back and not final else ""
            )
            raise OutOfBudget(f"the next {role} request does not fit in the {dollars(self.ledger.left)} left{held}")
        model, fit = fitted
        request = Request(model.name, prompt.system, fit.text, fit.max_tokens, prompt.schema, prompt.temperature)
        reservation = Reserved(
            key=key,
            role=role,
            model=str(model),
            usd=fit.worst_case,
            max_tokens=fit.max_tokens,
            prompt_hash=digest,
            prompt=f"{prompt.system}\n\n{fit.text}",
        )
        progress.tell(f"  asking {model}", Status(model=str(model)))
        progress.transcript(f"prompt of {role}", reservation.prompt)
        settled = self.ledger.buy(reservation, lambda: self._call(model, request, reservation))
        progress.transcript(f"reply of {model}", settled.text)
        done = f"  {role}: {model} in {settled.seconds:.0f} s, for {dollars(settled.usd)}"
        progress.tell(done, Status(model="", spent=self.ledger.spent))
        return settled

    def _call(self, model: Model, request: Request, reservation: Reserved) -> Settled:
        start = time.monotonic()
        reply = self.backends[model.backend].send(request)
        if reply.usage:
            usd = self.routing.prices[model].cost(reply.usage)
        else:
            usd = ZERO if reply.ending in _UNBILLED else reservation.usd
        raw = reply.text[:MAX_REPLY]
        text, ending = leaks.redact(raw), reply.ending
        if ending is Ending.COMPLETE and text.count(leaks.MARKER) > raw.count(leaks.MARKER):
            ending = Ending.LEAKED
        elif ending is Ending.COMPLETE and raw != reply.text:
            ending = Ending.CUT
        seconds = round(time.monotonic() - start, 3)
        return Settled(
            key=reservation.key, usd=usd, ending=ending, usage=reply.usage or Usage(), seconds=seconds, text=text
        )
