"""A loop, as its author wrote it."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loopdev.agent import permissions
from loopdev.currency import MAX_USD
from loopdev.errors import BadInput, unknown
from loopdev.router.models import Model, Role
from loopdev.settings import Strict

MAX_STEPS = 50
MAX_PROMPT = 20_000  # characters
CHECK = "check"  # the id of the step that `check: true` adds at a loop's end


def _name(text: str) -> str:
    if not (0 < len(text) <= 100 and text[0] != "-" and set(text) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")):
        raise ValueError("it must be up to 100 small letters, digits and hyphens, as in test-and-fix")
    return text


def _ladder(value: object) -> object:
    """A name alone is Claude's, as it is to LoopFlow."""
    rungs = value.split(",") if isinstance(value, str) else value
    if not isinstance(rungs, list | tuple) or not all(isinstance(rung, str) for rung in rungs):
        raise ValueError("it must be a model, or a list of them")
    names = [rung.strip().removesuffix("[1m]") for rung in rungs if rung.strip() not in ("default", "inherit")]
    try:
        return [str(Model.parse(name if "/" in name else f"claude/{name}")) for name in names]
    except BadInput as error:
        raise ValueError(error) from None


def _tools(entry: str) -> str:
    for name, _ in permissions.tools(entry):
        if name not in (*permissions.KNOWN, *permissions.LACKING) and not name.startswith("mcp__"):
            raise ValueError(unknown("tool", name, permissions.KNOWN))
    return entry


def _file(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or parts[0] == "/" or {"..", ".git"} & {*map(str.lower, parts)}:
        raise ValueError("it must be a file inside the repository")
    return "/".join(parts)


Name = Annotated[str, AfterValidator(_name)]
Text = Annotated[str, Field(max_length=MAX_PROMPT)]
Ladder = Annotated[tuple[str, ...], BeforeValidator(_ladder)]
Tools = Annotated[
    tuple[Annotated[str, AfterValidator(_tools)], ...] | None,
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]
Turns = Annotated[int, Field(ge=1, le=500)]


class Budget(Strict):
    max_usd: Annotated[Decimal, Field(gt=0, le=MAX_USD, allow_inf_nan=False)] = Decimal(2)
    max_iterations: Annotated[int, Field(ge=1, le=20)] = 3


class Defaults(Strict):
    model: Ladder = ()
    permission_mode: permissions.Mode = "acceptEdits"
    allowed_tools: Tools = None
    max_turns: Turns | None = None


class Step(Strict):
    """`gate` is None where the author left it out, which matters to a command."""

    id: Name
    prompt: Text = ""
    run: Text = ""
    check: bool = False
    role: Text = ""
    gate: bool | None = None
    model: Ladder = ()
    permission_mode: permissions.Mode | None = None
    allowed_tools: Tools = None
    max_turns: Turns | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(map(bool, (self.prompt.strip(), self.run.strip(), self.check))) != 1:
            raise ValueError("a step needs exactly one of `prompt`, `run` and `check: true`")
        idle = ("role", "model", "permission_mode", "allowed_tools", "max_turns") if not self.seat else ()
        if key := next((key for key in idle if getattr(self, key)), None):
            raise ValueError(f"`{key}` is for a step with a `prompt`")
        if self.check and self.gate is False:
            raise ValueError("`check: true` is always a gate")
        return self

    @property
    def is_verifier(self) -> bool:
        """A step with `gate: true` may change no file, and passes or fails the work."""
        return bool(self.gate)

    @property
    def kind(self) -> Literal["step", "gate", "run", "check"]:
        return "check" if self.check else "run" if self.run.strip() else "gate" if self.is_verifier else "step"

    @property
    def seat(self) -> str | None:
        """For one that asks a model."""
        return f"{Role(self.kind)}:{self.id}" if self.kind in ("step", "gate") else None

    @property
    def decides(self) -> bool:
        """Whether it can send the loop back to its first step."""
        return self.is_verifier or self.check or (self.kind == "run" and self.gate is None)


class Definition(Strict):
    format: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    name: Name
    description: Text = ""
    memory: Annotated[str, AfterValidator(_file)] | None = None
    worktree: bool = False
    check: bool = False
    budget: Budget = Field(default_factory=Budget)
    defaults: Defaults = Field(default_factory=Defaults)
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]

    @property
    def all_steps(self) -> tuple[Step, ...]:
        return (*self.steps, Step(id=CHECK, check=True)) if self.check else self.steps

    @property
    def memory_file(self) -> str:
        return self.memory or f".loopflow/memory/{self.name}.md"

    @property
    def seats(self) -> list[str]:
        return [step.seat for step in self.steps if step.seat]

    @property
    def model_flags(self) -> list[str]:
        """Its ladders, as --model would give them."""
        ladders = {step.seat: step.model or self.defaults.model for step in self.steps if step.seat}
        return [f"{seat}={','.join(ladder)}" for seat, ladder in ladders.items() if ladder]

    def tools_of(self, step: Step) -> tuple[str, ...] | None:
        return self.defaults.allowed_tools if step.allowed_tools is None else step.allowed_tools

    def warnings(self) -> Iterator[str]:
        entries = (entry for step in self.steps if step.seat for entry in self.tools_of(step) or ())
        if lacking := sorted(
            {name for entry in entries for name, _ in permissions.tools(entry)} - {*permissions.KNOWN}
        ):
            yield f"A step can read, search, edit and run commands, so it goes without {', '.join(lacking)}."
