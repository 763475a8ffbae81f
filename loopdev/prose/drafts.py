"""Opening a draft, with the files that it includes and the document that it is a part of."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from loopdev import leaks, text_files
from loopdev.errors import BadInput, Rejected
from loopdev.ledger.draft import Draft, Kind, Piece
from loopdev.prose import latex, markdown, tex
from loopdev.prose.scan import Include, Scan

MAX_BYTES = 2_000_000  # of all its files
MAX_FILES = 300
MAX_DEPTH = 10  # of includes
KINDS: dict[str, Kind] = {
    **dict.fromkeys((".tex", ".ltx"), "latex"),
    **dict.fromkeys((".md", ".markdown", ".qmd", ".rmd"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
}
_NEW_PREAMBLE = "\\documentclass{article}\n\\usepackage{amsmath}\n\\usepackage{url}\n\\begin{document}\n\n"


@dataclass(frozen=True)
class Opened:
    """The draft's files are named from `folder`."""

    folder: Path
    draft: Draft
    bibliographies: Sequence[Path] = ()


@lru_cache(maxsize=2000)
def scan(kind: Kind, text: str) -> Scan:
    return {"latex": latex.scan, "markdown": markdown.scan, "text": markdown.scan_plain}[kind](text)


def kind_of(path: Path) -> Kind:
    if os.fsencode(path).decode(errors="replace") != str(path):
        raise BadInput(f"the path {path} is not in UTF-8. Rename it.")
    if kind := KINDS.get(path.suffix.lower()) or ("text" if not path.suffix and os.path.isfile(path) else None):  # noqa: PTH113 - Path raises on a long name
        return kind
    raise BadInput(f'{path} is not a .tex, .md or .txt file. Type: loopdev write DRAFT "brief" --budget USD')


def new(path: Path, bibliographies: Sequence[Path]) -> Opened:
    """One empty section. A model never writes a preamble, since that can run anything."""
    kind, name, folder = kind_of(path), path.name, path.parent.resolve()
    if not folder.is_dir():
        raise BadInput(f"there is no {path}, and no folder {path.parent} to write it in.")
    names = ",".join(os.path.relpath(each.resolve().with_suffix(""), folder) for each in bibliographies)
    end = (f"\\bibliographystyle{{plain}}\n\\bibliography{{{names}}}\n" if names else "") + "\\end{document}\n"
    head, tail = (_NEW_PREAMBLE, f"\n{end}") if kind == "latex" else ("", "")
    pieces = Piece(file=name, text=head), Piece(file=name, text="", title=path.stem), Piece(file=name, text=tail)
    return Opened(folder, Draft(kind=kind, named=name, main=name, encodings={name: "utf_8"}, pieces=pieces))


def read(path: Path) -> Opened:
    """Each stretch that may be revised is one section, however long."""
    kind, named = kind_of(path), path.resolve()
    for main in _possible_mains(named) if kind == "latex" else ():
        with suppress(BadInput):
            if named in (whole := _Document(kind, named, main)).encodings:
                return whole.opened(path)
    return _Document(kind, named, named).opened(path)


def _possible_mains(named: Path) -> Iterator[Path]:
    def is_main(text: str) -> bool:
        return bool(re.search(r"(?m)^[^%\n]*\\documentclass", text))

    if is_main(text := text_files.words_in(named, MAX_BYTES)):
        return
    if told := re.search(r"(?im)^\W*%\s*!\s*TEX\s+root\s*=\s*(.*\S)", text):
        yield (named.parent / told[1]).resolve()
    for other in [file for folder in named.parents[:3] for file in sorted(folder.glob("*.tex"))][:MAX_FILES]:
        with suppress(BadInput):
            if ".revised" not in other.name and is_main(text_files.words_in(other, MAX_BYTES)):
                yield other.resolve()


class _Document:
    """`main` and all that it includes. Only `named`, and what that includes, may be revised. Raises BadInput."""

    def __init__(self, kind: Kind, named: Path, main: Path) -> None:
        self.kind, self.named, self.main = kind, named, main
        self.encodings: dict[Path, str] = {}
        self.pieces: list[tuple[Path, str, bool]] = []  # the file, the text, and whether it may be revised
        self.bibliographies: list[str] = []
        self.size = 0
        self._read(main, depth=0, editable=False)

    def opened(self, given: Path) -> Opened:
        folder = Path(os.path.commonpath([path.parent for path in self.encodings]))
        names = {path: path.relative_to(folder).as_posix() for path in self.encodings}
        pieces = tuple(
            Piece(file=names[path], text=text, title=path.stem if editable and _has_words(self.kind, text) else "")
            for path, text, editable in self.pieces
        )
        if not any(piece.title for piece in pieces):
            raise BadInput(f"{given} is empty: it has no text to revise. To have it written, name a file that is new.")
        encodings = {names[path]: encoding for path, encoding in self.encodings.items()}
        draft = Draft(
            kind=self.kind, named=names[self.named], main=names[self.main], encodings=encodings, pieces=pieces
        )
        listed = [self.main.parent / f"{name.removesuffix('.bib')}.bib" for name in self.bibliographies]
        return Opened(folder, draft, list(dict.fromkeys(listed or sorted(self.main.parent.glob("*.bib")))))

    def _read(self, path: Path, depth: int, *, editable: bool) -> None:
        text, self.encodings[path] = text_files.read_text(path, MAX_BYTES)
        self.size += path.stat().st_size
        if self.size > MAX_BYTES or len(self.encodings) > MAX_FILES or depth > MAX_DEPTH:
            limits = f"{MAX_BYTES:,} bytes, {MAX_FILES} files, and includes {MAX_DEPTH} deep"
            raise BadInput(f"with {path}, the draft is past a limit: {limits}. Name one chapter of it.")
        if text.encode(self.encodings[path]) != path.read_bytes():  # Shift JIS has two codes for some characters
            raise BadInput(f"{path} cannot be written back in {self.encodings[path]} byte for byte. Save it as UTF-8.")
        if found := leaks.find(text):
            raise BadInput(f"{_place(path, text, found[0].start)} looks like a secret. Use a placeholder there.")
        self.pieces.append((path, ("\ufeff" if text.startswith("\ufeff") else ""), False))
        text, editable, position = text.removeprefix("\ufeff"), editable or path == self.named, 0
        try:
            seen = scan(self.kind, text)
        except Rejected as error:
            raise BadInput(f"{path}: {error}.") from None
        self.bibliographies += seen.bibliographies
        outer = {each.span: each for each in seen.includes if not each.inside}
        for start, end in sorted((*seen.fixed, *outer, (len(text), len(text)))):
            if start >= position:
                self.pieces += [(path, text[position:start], editable), (path, text[start:end], False)]
                position = end
            if (start, end) in outer:
                self._include(path, text, outer[start, end], depth, editable=editable and position == end)
        for each in seen.includes:
            if each.inside:
                self._include(path, text, each, depth, editable=False)

    def _include(self, parent: Path, text: str, include: Include, depth: int, *, editable: bool) -> None:
        folders = (self.main.parent, parent.parent, *([self.main.parent.parent] if self.main == self.named else []))
        tried = (folder / name for folder in folders for name in (f"{include.name}.tex", include.name))
        path = next((each.resolve() for each in tried if os.path.isfile(each)), None)  # noqa: PTH113
        if path is None and not (include.optional or tex.has(include.name)):
            raise BadInput(f"{_place(parent, text, include.span[0])} includes {include.name}, which is missing.")
        if path and path not in self.encodings and path.suffix.lower() in (".tex", ".ltx", ".bbl"):
            self._read(path, depth + 1, editable=editable and path.suffix.lower() != ".bbl")


def _has_words(kind: Kind, text: str) -> bool:
    """Beyond its headings, and commands with a word for an argument."""
    commands = r"\\(?:chapter|(?:sub)*section)\*?\{[^{}]*\}|\\[a-zA-Z]+\*?(?:\{[^{}\s]*\})*"
    return bool(re.search(r"[^\W\d_]", re.sub(commands, "", scan(kind, text).prose)))


def _place(path: Path, text: str, position: int) -> str:
    return f"{path}:{text.count(chr(10), 0, position) + 1}"
