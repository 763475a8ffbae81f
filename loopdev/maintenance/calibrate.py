"""Try models on the built-in units, each as a small real run, and put the results into the router's history."""

import logging
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from importlib import resources
from pathlib import Path

import tomli

from loopdev import progress
from loopdev.currency import ZERO, dollars
from loopdev.engine import lifecycle
from loopdev.errors import BadInput
from loopdev.jobs.feature.kind import FeatureKind
from loopdev.jobs.feature.request import FeatureRequest
from loopdev.ledger.events import Ended
from loopdev.ledger.folder import new_id
from loopdev.router import history, providers
from loopdev.router.backends import backends
from loopdev.router.backends.interface import Backend
from loopdev.router.evidence import Episode, Turn
from loopdev.router.models import Model, Role
from loopdev.router.prices import price_of
from loopdev.router.routing import Route, local_models, priced
from loopdev.scorer.stop import Outcome
from loopdev.settings import USER_ONLY, Settings
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)

FILE, TESTS = "unit.py", "test_unit.py"
_PERSONAL = {*USER_ONLY, "ollama_window", "stall_timeout", "request_timeout", "memory_mb"}


@dataclass(frozen=True)
class Exercise:
    name: str
    request: str
    code: str
    tests: str


def exercises() -> list[Exercise]:
    text = resources.files("loopdev").joinpath("examples/units.toml").read_text(encoding="utf-8")
    return [Exercise(name, **fields) for name, fields in tomli.loads(text).items()]


@dataclass
class Calibration:
    """`stopped` says, by model, why it did not get through all the units."""

    budget: Decimal
    settings: Settings
    name: str = field(default_factory=lambda: f"{new_id()}-calibration")
    spent: Decimal = ZERO
    turns: dict[str, list[Turn]] = field(default_factory=dict)  # by unit
    stopped: dict[str, Ended] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """Of the runs' ledgers."""
        return history.folder().with_name("calibrations") / self.name

    def models(self, named: Sequence[str]) -> list[Model]:
        """Those named, or else the installed ones, and with a budget each provider's two cheapest."""
        available = backends(self.settings)
        chosen = list(dict.fromkeys(map(Model.parse, named))) or self._defaults(available)
        if not chosen:
            raise BadInput("no local server has a model. Type: loopdev setup. To try a provider's, give a --budget.")
        for model in chosen:
            if not (price_of(model, self.settings.prices).free or self.budget):
                raise BadInput(f"{model} costs money. Give a --budget.")
            available[model.backend].check(model.name)
        for name, payer in priced({Role.CODE: Route(tuple(chosen))}, available, self.settings).payers.items():
            log.warning("%s is paid for by %s, up to %s.", name, payer, dollars(self.budget))
        return chosen

    def _defaults(self, available: Mapping[str, Backend]) -> list[Model]:
        local, _ = local_models(available)
        if not self.budget:
            return local
        usable, no_cloud = providers.usable(self.settings.providers, available, has_local=bool(local))
        if not usable:
            raise BadInput(no_cloud)
        return [*local, *dict.fromkeys(model for each in usable for model in each.tiers[:2])]

    def run(self, models: Sequence[Model]) -> None:
        """A model at a time, so that each is loaded once. What is measured is stored as it comes."""
        for number, model in enumerate(models, 1):
            for exercise in exercises():
                progress.stage(f"{model}: {exercise.name}")
                ended, turns = self._try(model, exercise, self.folder / f"{number}-{exercise.name}")
                if ended.outcome is Outcome.INTERRUPTED:
                    raise KeyboardInterrupt
                if not turns or ended.outcome is Outcome.NOT_VERIFIED:
                    self.stopped[str(model)] = ended
                    break
                self.turns.setdefault(exercise.name, []).extend(turns)
                history.keep(self.name, [Episode(role=Role.CODE, turns=tuple(each)) for each in self.turns.values()])
                log.info("  %s, in %.0f s", "solved" if turns[0].right else "not solved", turns[0].seconds)

    def turns_of(self, model: Model) -> Iterator[Turn]:
        return (turn for turns in self.turns.values() for turn in turns if turn.model == str(model))

    def _try(self, model: Model, exercise: Exercise, run_dir: Path) -> tuple[Ended, list[Turn]]:
        """Each run's cap is what the others have left of the budget."""
        own = {"effort": "minimal", "max_iters": 1, "pull_request": False, "python": sys.executable}
        settings = Settings.model_validate({**self.settings.model_dump(include=_PERSONAL), **own, "memory": False})
        left = max(ZERO, self.budget - self.spent)
        with tempfile.TemporaryDirectory() as name, progress.unseen():
            root = Path(name).resolve()
            (root / FILE).write_text(exercise.code, encoding="utf-8")
            (root / TESTS).write_text(exercise.tests, encoding="utf-8")
            Git(root).start(exercise.name)
            flags, tests, files = (f"code={model}",), (root / TESTS,), (root / FILE,)
            request = FeatureRequest(exercise.request, left, settings, flags, tests, files, here=root)
            try:
                ledger = lifecycle.start(FeatureKind.of(request, Git(root)), run_dir, learn=False).ledger
            except BadInput as error:
                return Ended(outcome=Outcome.NOT_VERIFIED, reason=str(error)), []
        self.spent += ledger.spent
        assert ledger.ended
        return ledger.ended, [turn for episode in history.episodes_of(ledger) for turn in episode.turns]
