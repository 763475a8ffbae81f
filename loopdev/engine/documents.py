"""The user's own documents, which the stages read beside the code."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from loopdev import leaks, text_files
from loopdev.engine import self_review
from loopdev.errors import BadInput
from loopdev.ledger.documents import Record
from loopdev.workspace import paths

MAX_BYTES = 200_000  # of all of them together
MAX_FILES = 100
UNDERSTANDING = "SHARED_UNDERSTANDING.md"


class Document(Record):
    title: str
    text: str


def text_of(path: Path) -> str:
    if paths.is_env(path.name):
        raise BadInput(f"{path} may hold secrets, and no model may read it. To give it to the tests, use --env.")
    if not (text := text_files.words_in(path, MAX_BYTES)).strip():
        raise BadInput(f"{path} is empty.")
    return leaks.redact(text)


def read(understanding: Sequence[Path], context: Sequence[Path]) -> tuple[Document, ...]:
    """A folder stands for the Markdown and text files in it."""
    kinds = {"What the user has agreed": understanding, "Context from the user": context}
    named = [(kind, file) for kind, given in kinds.items() for path in given for file in _files(path)]
    if len(named) > MAX_FILES:
        raise BadInput(f"that is {len(named)} documents, and the limit is {MAX_FILES}.")
    found = tuple(Document(title=leaks.redact(f"{kind}: {file.name}"), text=text_of(file)) for kind, file in named)
    if sum(len(each.text.encode()) for each in found) > MAX_BYTES:
        raise BadInput(f"the documents are larger than {MAX_BYTES:,} bytes together. Give the parts that matter.")
    return found


def pieces(documents: Sequence[Document]) -> list[str]:
    return [piece for each in documents for piece in self_review.pieces(each.title, each.text)]


def notices(documents: Sequence[Document]) -> Iterator[str]:
    if sum(len(each.text) for each in documents) > self_review.FOREMOST:
        yield f"Past their first {self_review.FOREMOST:,} characters, your documents get the room that the code leaves."


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [file for file in path.iterdir() if file.is_file() and paths.is_prose(file.name) and file.stat().st_size]
    if not found:
        raise BadInput(f"there is no Markdown or text file in {path}.")
    return sorted(found, key=lambda file: (file.name != UNDERSTANDING, file))
