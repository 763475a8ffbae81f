"""A text file that can be edited and written back with every untouched byte as it was."""

import io
import re
import tokenize
from dataclasses import dataclass, replace
from pathlib import Path

from loopdev.errors import Rejected

MAX_BYTES = 5_000_000


@dataclass(frozen=True)
class Source:
    text: str = ""
    encoding: str = "utf-8"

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
        return cls(data.decode(encoding, "surrogateescape"), encoding)

    @property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @property
    def newline(self) -> str:
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"

    def with_text(self, text: str) -> "Source":
        return replace(self, text=text)

    def to_bytes(self) -> bytes:
        try:
            return self.text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Rejected(f"the file is in {self.encoding}, which has no {character!r}. Use an escape") from None


def split_lines(text: str) -> list[str]:
    """Lines with their ends, numbered as Python and git number them: str.splitlines also breaks at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
