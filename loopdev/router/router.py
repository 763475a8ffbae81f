"""One question to one role: pick the rung that fits, reserve, call, settle, and retry within bounds."""

import hashlib
import logging
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import count

from loopdev import leaks, progress
from loopdev.currency import ZERO, dollars
from loopdev.errors import NotVerified, OutOfBudget
from loopdev.ledger.events import Ending, Reserved, Settled, Usage
from loopdev.ledger.ledger import Ledger
from loopdev.progress import Status
from loopdev.router import fitting
from loopdev.router.backends.interface import Backend, Request
from loopdev.router.fitting import Fit
from loopdev.router.models import Model, Role, role_of
from loopdev.router.outages import Outages
from loopdev.router.prompt import Prompt
from loopdev.router.routing import Routing
from loopdev.router.throttle import Throttle

log = logging.getLogger(__name__)

TRIES = 3  # on a rung
FREE_TRIES = 5  # on the last rung, for refusals that cost nothing
BACKOFF = 1  # seconds, doubling
MAX_PAUSE = 300  # a longer Retry-After counts as a limit
MAX_WAITS = 10  # for limits, in one request
MAX_REPLY = 1_000_000  # characters
REUSED = "reused/"  # the ledger's steps that name the earlier request whose reply a question got
_FINAL_PROMPT = 25_000  # bytes of a typical prompt to the review or the judge
# Requests by role. Of prose: a score, and a comparison in both orders. Of a verifier: a look, a verdict.
_ASSESSMENT = {Role.REVIEW: 1, Role.JUDGE: 1, Role.EVALUATOR: 3, Role.VERIFIER: 2}


class ProviderDown(NotVerified):
    """No rung of a role gave an answer."""


@dataclass(frozen=True)
class Answer:
    text: str
    ending: Ending
    model: str


@dataclass(frozen=True)
class Question:
    key: str
    role: str
    prompt: Prompt
    digest: str
    final: bool


@dataclass
class Router:
    """`before_paying` may raise, to stop a request whose reply could not be kept."""

    ledger: Ledger
    routing: Routing
    backends: Mapping[str, Backend]
    outages: Outages = field(default_factory=Outages)
    before_paying: Callable[[], None] = lambda: None
    throttle: Throttle = field(default_factory=Throttle)

    def ask(self, key: str, role: str, prompt: Prompt, *, rung: int = 0, final: bool = False) -> Answer:
        """Ask from `rung` upwards until a provider answers. Only a `final` request may spend what is held back.

        An answer in the ledger is returned as it is. Failures there count for nothing, so a resumed run tries afresh.
        Raises OutOfBudget when no model fits the money left, and ProviderDown when none answers.
        """
        prompt = prompt.cleaned()
        words = "\0".join((prompt.system, *prompt.context, prompt.task + prompt.history))
        digest = hashlib.sha256(words.encode()).hexdigest()[:16]
        settled = (
            self.ledger.answer(key, digest)
            or self.ledger.settled.get(self.ledger.recorded(f"{REUSED}{key}", str) or "")
            or self._climb(Question(key, role, self._advised(prompt), digest, final), rung)
        )
        return Answer(settled.text, settled.ending, self.ledger.reserved[settled.key].model)

    def model(self, role: str, rung: int) -> Model:
        ladder = self.routing.routes[role].ladder
        return ladder[min(rung, len(ladder) - 1)]

    def is_local(self, role: str, rung: int) -> bool:
        return self.routing.prices[self.model(role, rung)].free

    def room(self, role: str, rung: int) -> int:
        """The bytes of prompt that a rung can be sent."""
        model = self.model(role, rung)
        window = self.backends[model.backend].window(model.name) if model.backend in self.backends else None
        return min(fitting.MAX_CONTEXT, fitting.local_limits(Prompt("", ""), window)[0] if window else MAX_REPLY)

    def can_afford(self, role: str, *, final: bool = False) -> bool:
        """Whether the smallest request to `role` still fits."""
        ladder = self.routing.routes[role].ladder
        rung = next((rung for rung, model in enumerate(ladder) if not self.outages.why_not(model)), None)
        return rung is None or self.fit(role, Prompt("", "x" * 2000), rung, final=final) is not None

    @property
    def held_back(self) -> Decimal:
        """What the assessment of one attempt may need, up to a third of the budget."""
        needs = (
            self.routing.prices[route.ladder[0]].worst_case(_FINAL_PROMPT, fitting.MAX_OUTPUT)
            * _ASSESSMENT.get(role_of(seat), 0)
            for seat, route in self.routing.routes.items()
        )
        return min(sum(needs, ZERO), round(self.ledger.budget / 3, 6))

    def fit(
        self, role: str, prompt: Prompt, rung: int = 0, squeeze: int = 1, *, final: bool = False
    ) -> tuple[Model, Fit] | None:
        """The rung that was asked for, else a cheaper one; failing those, the cheapest with less context."""
        route = self.routing.routes[role]
        money = max(ZERO, self.ledger.left - (ZERO if final else self.held_back))
        models = [model for model in (*route.ladder[rung::-1], *route.cheaper) if not self.outages.why_not(model)]
        for model, floor in (*((each, fitting.MIN_CONTEXT) for each in models), *((each, 0) for each in models[-1:])):
            price, backend = self.routing.prices[model], self.backends[model.backend]
            context, output = fitting.allowance(self.ledger.budget, price), fitting.MAX_OUTPUT_AT_HIGH_EFFORT
            if window := backend.window(model.name):
                room, output = fitting.local_limits(prompt, window)
                context = min(context, room)
            if fit := fitting.to_money(
                prompt, price, money, context // squeeze, floor=floor, may_cache=backend.may_cache
            ):
                return model, replace(fit, max_tokens=min(output, fit.max_tokens))
        return None

    def _advised(self, prompt: Prompt) -> Prompt:
        notes = [each.note for each in self.ledger.resumed if each.note]
        if not notes or prompt.impartial:
            return prompt
        return replace(prompt, task="## Advice from the person who asked\n" + "\n".join((*notes, "", prompt.task)))

    def _climb(self, question: Question, rung: int) -> Settled:
        self.outages.check()
        ladder, problem = self.routing.routes[question.role].ladder, ""
        for step in range(min(rung, len(ladder) - 1), len(ladder)):
            if known := self.outages.why_not(ladder[step]):
                problem = known
                continue
            if problem and step > rung:
                log.warning("%s takes over from %s.", ladder[step], ladder[step - 1])
            try:
                return self._insist(question, step, last=step == len(ladder) - 1)
            except ProviderDown as error:
                problem = str(error)
            except OutOfBudget as error:
                raise OutOfBudget(f"{problem}; and {error}" if problem else str(error)) from None
        raise ProviderDown(problem)

    def _insist(self, question: Question, rung: int, *, last: bool) -> Settled:
        """Each try is a request of its own, under its own reservation."""
        squeeze, failures, waits, billed = 1, 0, 0, 0
        while True:
            model, settled = self._once(question, rung, squeeze, last=last)
            ending, now = settled.ending, self.outages.clock()
            if ending.answered:
                return settled
            problem = f"{model} did not answer: {settled.text}"
            log.warning("%s", problem)
            if ending is Ending.LIMITED or (settled.not_before or 0) > now + MAX_PAUSE:
                waits += 1
                self.outages.limit(problem, settled.not_before or now, again=waits > MAX_WAITS)
                continue
            failures, billed = failures + 1, billed + (ending is not Ending.BUSY)
            hopeless = ending in (Ending.REFUSED, Ending.DENIED) or (ending is Ending.DOWN and not last)
            if hopeless or billed >= TRIES or failures >= (FREE_TRIES if last else TRIES):
                if ending is Ending.DENIED:
                    self.outages.deny(model, problem)
                elif self.routing.prices[model].free and ending is not Ending.TOO_LONG:
                    self.outages.rest(model, problem)
                if settled.not_before and not last:  # the next rung may be the same provider's
                    self.outages.pause(settled.not_before)
                raise ProviderDown(problem)
            if ending is Ending.TOO_LONG:
                squeeze *= 3
            else:
                backoff = BACKOFF * 2 ** (failures - 1) * random.uniform(1, 1.25)
                self.outages.pause(max(now + backoff, settled.not_before or 0))

    def _once(self, question: Question, rung: int, squeeze: int, *, last: bool) -> tuple[Model, Settled]:
        role, prompt = question.role, question.prompt
        fitted = self.fit(role, prompt, rung, squeeze, final=question.final)
        if fitted is None:
            held = (
                f", of which {dollars(self.held_back)} is held for the review"
                if self.held_back > 0 and not question.final
                else ""
            )
            raise OutOfBudget(f"the next {role} request does not fit in the {dollars(self.ledger.left)} left{held}")
        model, fit = fitted
        impatient = not last and self.fit(role, prompt, rung + 1, final=question.final) not in (None, fitted)
        request = Request(
            model.name,
            prompt.system,
            fit.text,
            fit.max_tokens,
            prompt.schema,
            prompt.temperature,
            impatient,
            prompt.lead,
            prompt.stage,
            prompt.turns,
            fit.cache,
            prompt.effort,
        )
        names = (f"{question.key}#{rung}.{number}" for number in count())
        reservation = Reserved(
            key=next(name for name in names if name not in self.ledger.reserved),
            role=role,
            model=str(model),
            usd=fit.worst_case,
            max_tokens=fit.max_tokens,
            prompt_hash=question.digest,
            prompt=f"{prompt.system}\n\n{fit.text}{prompt.history}",
        )
        if earlier := self._answer_to(reservation):
            log.info("  %s has answered this very prompt, and is not paid to again", model)
            return model, self.ledger.settled[self.ledger.step(f"{REUSED}{question.key}", lambda: earlier, str)]
        with self.throttle.turn(model):
            self.before_paying()
            progress.tell(f"  asking {model}", Status(model=str(model)))
            progress.transcript(f"prompt of {role}", reservation.prompt)
            settled = self.ledger.buy(reservation, lambda: self._call(model, request, reservation))
            if settled.not_before:
                self.throttle.told_to_wait(model, settled.not_before)
        progress.transcript(f"reply of {model}", settled.text)
        done = f"  {role}: {model} in {settled.seconds:.0f} s, for {dollars(settled.usd)}"
        progress.tell(done, Status(model="", spent=self.ledger.spent))
        return model, settled

    def _answer_to(self, request: Reserved) -> str | None:
        """The key of a paid model's complete reply to the same prompt. A free model's next sample may differ."""
        for key, earlier in self.ledger.reserved.items() if request.usd else ():
            is_same = (earlier.model, earlier.prompt) == (request.model, request.prompt)
            if is_same and key in self.ledger.settled and self.ledger.settled[key].ending is Ending.COMPLETE:
                return key
        return None

    def _call(self, model: Model, request: Request, reservation: Reserved) -> Settled:
        start = time.monotonic()
        reply = self.backends[model.backend].send(request)
        if reply.usage:
            usd = self.routing.prices[model].cost(reply.usage)
        else:
            usd = ZERO if reply.ending.unbilled else reservation.usd
        raw = reply.text[: MAX_REPLY if reply.ending.answered else 2000]
        text, ending = leaks.redact(raw), reply.ending
        if ending is Ending.COMPLETE and text.count(leaks.MARKER) > raw.count(leaks.MARKER):
            ending = Ending.LEAKED
        elif ending is Ending.COMPLETE and raw != reply.text:
            ending = Ending.CUT
        return Settled(
            key=reservation.key,
            usd=usd,
            ending=ending,
            usage=reply.usage or Usage(),
            seconds=round(time.monotonic() - start, 3),
            text=text,
            not_before=reply.not_before,
        )
