"""Choose each role's ladder from what the user has, what they named, and what the budget buys."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

from loopdev.currency import ZERO
from loopdev.errors import BadInput
from loopdev.ledger.events import Usage
from loopdev.router.backends.interface import Backend
from loopdev.router.backends.ollama import PREFERRED_CODERS, PREFERRED_WRITERS, Ollama
from loopdev.router.models import FABLE, HAIKU, OPUS, SONNET, Ladder, Model, Role, role_of
from loopdev.router.prices import Price, price_of
from loopdev.settings import OwnPrice

CLAUDE_TIERS = (HAIKU, SONNET, OPUS, FABLE)
TOP_TIERS = {
    Role.LOCATE: HAIKU,
    Role.DESIGN: FABLE,
    Role.PLAN: OPUS,
    Role.TESTS: SONNET,
    Role.CODE: OPUS,
    Role.WRITER: HAIKU,
    Role.REVIEW: SONNET,
    Role.JUDGE: FABLE,
    Role.AUTHOR: FABLE,
    Role.EVALUATOR: SONNET,
    Role.TRIAL: SONNET,
    Role.STEP: SONNET,
    Role.VERIFIER: OPUS,
}
# Each entry takes that role down one tier. The judge goes last, and so stays above the coder.
STEP_DOWN = (
    *(Role.PLAN, Role.CODE, Role.DESIGN, Role.JUDGE),
    *(Role.DESIGN, Role.CODE, Role.JUDGE),
    *(Role.TRIAL, Role.TESTS, Role.PLAN, Role.REVIEW, Role.DESIGN, Role.JUDGE),
    *(Role.AUTHOR, Role.EVALUATOR, Role.AUTHOR, Role.AUTHOR),
    *(Role.VERIFIER, Role.STEP, Role.VERIFIER),
)
# Tokens in a typical run, over all of a role's requests. For the coder: those that reach its top rung.
EXPECTED = {
    Role.LOCATE: Usage(input=14_000, output=2500),
    Role.DESIGN: Usage(input=14_000, output=2000),
    Role.PLAN: Usage(input=14_000, output=2500),
    Role.TESTS: Usage(input=12_000, output=2000),
    Role.CODE: Usage(input=6000, output=1500),
    Role.WRITER: Usage(input=6000, output=2500),
    Role.REVIEW: Usage(input=16_000, output=3000),
    Role.JUDGE: Usage(input=9000, output=1500),
    Role.AUTHOR: Usage(input=15_000, output=8000),
    Role.EVALUATOR: Usage(input=28_000, output=8000),
    Role.TRIAL: Usage(input=10_000, output=4000),
    Role.STEP: Usage(input=50_000, output=9000),
    Role.VERIFIER: Usage(input=15_000, output=4000),
}
HEADROOM = 3  # a budget buys the tiers whose expected cost fits in it this many times


@dataclass(frozen=True)
class Route:
    """`cheaper` is tried, in order, when no rung fits the money left. It is empty where the user named the ladder."""

    ladder: Ladder
    cheaper: Ladder = ()
    why: str = ""


Routes = dict[str, Route]  # by seat


@dataclass(frozen=True)
class Routing:
    routes: Mapping[str, Route]
    prices: Mapping[Model, Price]
    payers: Mapping[str, str]  # by backend, for those that can cost money

    @property
    def expected(self) -> Decimal:
        costs = (self.prices[route.ladder[-1]].cost(EXPECTED[role_of(seat)]) for seat, route in self.routes.items())
        return sum(costs, ZERO)


def choose(
    seats: Collection[str],
    named: Mapping[str, Ladder],
    budget: Decimal,
    backends: Mapping[str, Backend],
    own_prices: Mapping[str, OwnPrice],
) -> Routing:
    """Every model in the result was found reachable and priced, with nothing generated."""
    fixed = {seat: Route(named[seat], why="as you asked") for seat in seats if seat in named}
    for model in dict.fromkeys(model for ladder in named.values() for model in ladder):
        free = price_of(model, own_prices).free
        if any(model in route.ladder for route in fixed.values()):
            backends[model.backend].check(model.name)
            if not free and not budget and any(route.ladder[0] == model for route in fixed.values()):
                raise BadInput(f"{model} costs money, and the budget is 0. Raise --budget, or name a local model")

    def routing(defaults: Mapping[Role, Route]) -> Routing:
        ordered = sorted(seats, key=lambda seat: list(Role).index(role_of(seat)))
        return priced({seat: fixed.get(seat) or defaults[role_of(seat)] for seat in ordered}, backends, own_prices)

    if fixed.keys() >= set(seats):
        return routing({})
    coder, writer, no_local = _local(backends["ollama"])
    no_cloud = _why_not(backends["claude"]) if budget else "the budget is 0"
    if no_cloud and not (coder and writer):
        raise BadInput(
            f"no model is reachable.\n  Local: {no_local}\n  Cloud: {no_cloud}\nTo try loopdev: loopdev demo"
        )
    if not no_cloud:
        tiers = dict(TOP_TIERS)
        for role in (None, *STEP_DOWN):
            if role:
                tiers[role] = CLAUDE_TIERS[CLAUDE_TIERS.index(tiers[role]) - 1]
            cloud = routing({each: _cloud_route(each, tier, coder, writer) for each, tier in tiers.items()})
            if cloud.expected * HEADROOM <= budget:
                return cloud
        if not (coder and writer) or cloud.expected <= budget:
            return cloud
    assert coder and writer
    why = "local: " + ("the budget is too small for Claude" if not no_cloud else no_cloud.partition(".")[0])
    wordy = (Role.WRITER, Role.JUDGE, Role.AUTHOR)
    return routing({role: Route((writer if role in wordy else coder,), why=why) for role in Role})


def priced(routes: Routes, backends: Mapping[str, Backend] | None, own_prices: Mapping[str, OwnPrice]) -> Routing:
    """Without `backends`, nobody is asked who pays."""
    prices = {m: price_of(m, own_prices) for route in routes.values() for m in (*route.ladder, *route.cheaper)}
    paid = sorted({model.backend for model, price in prices.items() if not price.free})
    return Routing(routes, prices, {name: backends[name].payer() for name in paid} if backends else {})


def local_models(backends: Mapping[str, Backend]) -> list[Model]:
    """The installed ones that can write. None, where no Ollama answers."""
    ollama = backends["ollama"]
    assert isinstance(ollama, Ollama)
    try:
        return [Model("ollama", name) for name in ollama.able()]
    except BadInput:
        return []


def _cloud_route(role: Role, tier: Model, coder: Model | None, writer: Model | None) -> Route:
    below = CLAUDE_TIERS[: CLAUDE_TIERS.index(tier)]
    why = "default" if tier == TOP_TIERS[role] else "stepped down for the budget"
    if role is Role.CODE:
        return Route((coder, *below, tier), why=why) if coder else Route((*below, tier), why=f"{why}; no local model")
    if role is Role.WRITER:
        return Route((writer,), why=why) if writer else Route((tier,), why="no local model")
    # Scores by two evaluators could not be compared.
    return Route((tier,), () if role is Role.EVALUATOR else tuple(reversed(below)), why)


def _local(ollama: Backend) -> tuple[Model | None, Model | None, str]:
    assert isinstance(ollama, Ollama)
    try:
        return Model("ollama", ollama.best(PREFERRED_CODERS)), Model("ollama", ollama.best(PREFERRED_WRITERS)), ""
    except BadInput as error:
        return None, None, str(error)


def _why_not(claude: Backend) -> str:
    try:
        claude.check(HAIKU.name)
    except BadInput as error:
        return str(error)
    return ""
