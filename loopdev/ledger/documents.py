"""What the thinking stages produce. Models answer in these shapes, and the ledger stores them."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

SELF_REVIEW = "self-review/"  # the ledger's steps that hold them
DEPTH = "depth/"  # the first is the one that was chosen, and a second says why the run deepened
ANSWER = "answer"

Words = Annotated[str, Field(min_length=1)]
Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Upper = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Criterion(Record):
    # No `pattern` in any record: Ollama's runner crashes on a schema with a regular expression that it cannot compile.
    id: Annotated[str, Field(min_length=1, max_length=30)]
    kind: Annotated[Literal["new", "preserved", "untestable"], Lower]
    text: Words


class Design(Record):
    title: Words
    approach: str
    criteria: Annotated[tuple[Criterion, ...], Field(min_length=1, max_length=20)]


class Unit(Record):
    """One request to the coder, a command, or the deletion or move of a file. No `definition` means all the file."""

    file: Words
    definition: str = ""
    signature: str = ""
    behaviour: Words
    after: str = ""
    uses: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    delete: bool = False
    move_to: str = ""
    run: str = ""  # a command of the project's own that writes the file
    given: SkipJsonSchema[bool] = False  # one of the user's --files, which nobody has planned

    @property
    def label(self) -> str:
        return f"{self.file}::{self.definition}" if self.definition else self.file

    @property
    def is_file_operation(self) -> bool:
        return self.delete or bool(self.move_to)


class TestChange(Record):
    """A ruling that an existing test, or a helper of the tests, must change or go."""

    id: Words
    reason: Words
    remove: bool = False
    snapshot: bool = False  # its code stays, and a unit's command writes its expected output anew


class Plan(Record):
    units: Annotated[tuple[Unit, ...], Field(max_length=30)]
    test_file: str = ""
    test_changes: tuple[TestChange, ...] = ()
    dependencies: tuple[str, ...] = ()


class Verdict(Record):
    id: Words
    verdict: Annotated[Literal["PASS", "REVISE", "FAIL"], Upper]
    reason: str


class Mark(Record):
    """One line of the scorecard."""

    criterion: Criterion
    state: Literal["met", "not met", "not checked"]
    basis: str


class SelfReview(Record):
    """What a stage says of its own reply. `answer` is a person's, to its question."""

    role: str = ""
    lacked: str = ""
    worries: str = ""
    question: str = ""
    assumption: str = ""
    answer: str = ""

    def __str__(self) -> str:
        parts = {"Lacked": self.lacked, "Worries": self.worries, "Asked": self.question}
        parts |= {"Was told": self.answer} if self.answer else {"Assumed": self.assumption}
        return " ".join(f"{name}: {text}{'.' if text[-1] not in '.?!' else ''}" for name, text in parts.items() if text)


class Citation(Record):
    """Lines that exist. `quote` is the first of them that is not blank, as the file has it."""

    path: str
    first: int
    last: int
    quote: str

    def __str__(self) -> str:
        return f"{self.path}:{self.first}" + (f"-{self.last}" if self.last > self.first else "")


class Answer(Record):
    """To a question about the code. Unless it was `found` there, `text` says what was looked for."""

    text: str
    citations: tuple[Citation, ...]
    found: bool


class Depth(Record):
    """How much of the pipeline a run pays for."""

    name: Literal["short", "full"]
    why: str

    def __str__(self) -> str:
        return f"{self.name} ({self.why})"


class TopModel(Record):
    """What a run's cost is compared with, in dollars per million tokens."""

    name: str
    input: Decimal
    output: Decimal
