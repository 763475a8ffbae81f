"""A text file that can be edited and written back with every untouched byte as it was."""

import io
import re
import tokenize
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from loopdev.errors import Rejected

MAX_BYTES = 5_000_000


@dataclass(frozen=True)
class Source:
    """`raw` is the file as it was read, where encoding its text would give other bytes."""

    text: str = ""
    encoding: str = "utf-8"
    raw: bytes = field(default=b"", compare=False, repr=False)

    @classmethod
    def read(cls, path: Path) -> "Source":
        """A file that does not exist reads as empty."""
        if not path.is_file():
            return cls()
        if path.stat().st_size > MAX_BYTES:
            raise Rejected(f"{path.name} is larger than {MAX_BYTES:,} bytes, the limit for a file to read or edit")
        data = path.read_bytes()
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        except SyntaxError:
            encoding = "utf-8"  # surrogateescape carries the other bytes through unchanged
        text = data.decode(encoding, "surrogateescape")
        return cls(text, encoding, b"" if text.encode(encoding, "surrogateescape") == data else data)

    @property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @property
    def newline(self) -> str:
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"

    def with_text(self, text: str) -> "Source":
        return replace(self, text=text)

    def with_line_ends_of(self, old: "Source") -> "Source":
        """In a file that mixes them, each unchanged line keeps its own."""
        if not 0 < old.text.count("\r\n") < old.text.count("\n"):
            return self
        ended = [line if line.endswith(("\n", "\r")) else "" for line in old.lines]
        pairs = _unchanged([line.rstrip("\r\n") for line in old.lines], [line.rstrip("\r\n") for line in self.lines])
        return self.with_text("".join((n in pairs and ended[pairs[n]]) or line for n, line in enumerate(self.lines)))

    def to_bytes(self) -> bytes:
        try:
            data = self.text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Rejected(f"the file is in {self.encoding}, which has no {character!r}. Use an escape") from None
        if not self.raw:
            return data
        # An encoding such as cp932 has two codes for some characters, and a line that is unchanged keeps its own.
        raw, lines = self.raw.splitlines(keepends=True), data.splitlines(keepends=True)
        again = self.raw.decode(self.encoding, "surrogateescape").encode(self.encoding, "surrogateescape")
        pairs = _unchanged(again.splitlines(), data.splitlines())
        return b"".join(
            raw[pairs[n]].rstrip(b"\r\n") + line[len(line.rstrip(b"\r\n")) :] if n in pairs else line
            for n, line in enumerate(lines)
        )


def _unchanged(old: Sequence[Hashable], new: Sequence[Hashable]) -> dict[int, int]:
    """For each line that both have, its index in `old` by its index in `new`."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.b + offset: block.a + offset for block in blocks for offset in range(block.size)}


def split_lines(text: str) -> list[str]:
    """Lines with their ends, numbered as Python and git number them: str.splitlines also breaks at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
