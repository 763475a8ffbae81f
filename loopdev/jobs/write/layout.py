"""Moving text. The author gives a new order of numbered blocks, and code moves them, so none can be lost on the way."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import PurePath

from loopdev.errors import NotVerified, Rejected
from loopdev.jobs.write import edits
from loopdev.ledger.draft import Draft, Piece
from loopdev.prose import sections
from loopdev.prose.drafts import scan
from loopdev.prose.formats import is_frame
from loopdev.reviewers.prose.claims import Passage

LEAST_SHOWN = 100  # characters of a block
SEAM = 300  # characters of what comes before a block that has moved
_ORDER = re.compile(r'(?s)<order(?:\s+file="([^"]*)")?\s*>(.*?)</order>')

Order = Mapping[str, Sequence[int]]  # by file, its blocks


@dataclass(frozen=True)
class Rearranged:
    """`passages` are the blocks that were edited, and then those that follow other text than they did."""

    draft: Draft
    passages: Sequence[Passage]


@dataclass(frozen=True)
class Layout:
    """With `pin_fixed`, as under --section, nothing moves that may not be revised."""

    draft: Draft
    pin_fixed: bool = False

    def shown(self, room: int) -> dict[str, str]:
        """By file, its numbered blocks. Where there is no room for all their words, each loses its middle."""
        most = max(len(each.text) for each in self._blocks)
        while True:
            found = {file: "\n\n".join(self._show(n, most) for n in body) for file, body in self._bodies.items()}
            if sum(len(text.encode()) for text in found.values()) <= room:
                return found
            if (most := most * 3 // 4) < LEAST_SHOWN:
                raise NotVerified("the draft is too long to be reordered at once. Name one chapter, or use --section")

    def rearranged(self, reply: str) -> Rearranged:
        """Raises Rejected."""
        order, blocks = self._order(reply), self.draft.model_copy(update={"pieces": self._blocks})
        free = [n for body in self._bodies.values() for n in body if self._blocks[n].title or self._is_heading(n)]
        for n, text in zip(free, edits.applied(reply, [self._blocks[n].text for n in free]), strict=True):
            if text != self._blocks[n].text.replace("\r\n", "\n"):
                blocks = blocks.revised(n, sections.merged(blocks, n, text) if text.strip() else "")
        files = {file: list(self._file(file, order, blocks.pieces)) for file in self._by_file}
        read = self._reading_order(files)
        pieces = []
        for (file, is_free), run in groupby((piece for _, piece in read), key=lambda p: (p.file, bool(p.title))):
            texts = [each.text for each in run]
            title = PurePath(file).stem if is_free else ""
            pieces += [Piece(file=file, text=text, title=title) for text in (["".join(texts)] if is_free else texts)]
        draft = self.draft.model_copy(update={"pieces": tuple(pieces)})
        for file in files:
            try:
                draft.to_bytes(file)
            except UnicodeError:
                raise Rejected(f"{file} is in an encoding that cannot hold the text that moves to it") from None
        return Rearranged(draft, self._passages([n for n, _ in read], blocks.pieces))

    @cached_property
    def _blocks(self) -> tuple[Piece, ...]:
        """Paragraphs and fixed pieces, each with the space that follows it."""
        found, last = list[Piece](), dict[str, int]()
        for piece in self.draft.pieces:
            for text in self._paragraphs(piece.text) if piece.title else [piece.text]:
                if text.strip() or piece.file not in last:
                    last[piece.file] = len(found)
                    found.append(piece.model_copy(update={"text": text, "title": piece.title if text.strip() else ""}))
                else:
                    above = found[last[piece.file]]
                    found[last[piece.file]] = above.model_copy(update={"text": above.text + text})
        return tuple(found)

    def _paragraphs(self, text: str) -> list[str]:
        seen = scan(self.draft.syntax, text)
        starts = {m.end() for m in re.finditer(r"\n(?:[ \t\r]*\n)+", text)} | {at for at, _ in seen.headings}
        whole = (*seen.held, *seen.together)
        free = (at for at in starts if not any(a < at < b for a, b in whole))
        # Outside LaTeX, an indented paragraph belongs to the item or the directive above it.
        edges = sorted(
            {0, len(text), *(at for at in free if self.draft.kind == "latex" or text[at : at + 1] not in " \t")}
        )
        return [text[a:b] for a, b in pairwise(edges)]

    @cached_property
    def _by_file(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, block in enumerate(self._blocks):
            found.setdefault(block.file, []).append(number)
        return found

    @cached_property
    def _included(self) -> dict[int, str]:
        """The file that a block includes."""
        firsts = ((numbers[0], file) for file, numbers in self._by_file.items() if numbers[0])
        return {n - 1: file for n, file in firsts if scan(self.draft.syntax, self._blocks[n - 1].text).includes}

    def _has_text(self, file: str) -> bool:
        numbers = self._by_file[file]
        return any(
            self._blocks[n].title or (n in self._included and self._has_text(self._included[n])) for n in numbers
        )

    @cached_property
    def _bodies(self) -> dict[str, list[int]]:
        """By file, its blocks from the first to the last that can move. An abstract in the preamble cannot."""
        found, files = {}, [self.draft.named]
        for file in files:
            numbers = self._by_file[file]
            begins = max((at for at, n in enumerate(numbers) if self._begins_the_document(n)), default=-1)
            if movable := [at for at, n in enumerate(numbers) if at > begins and not self._is_pinned(n)]:
                found[file] = numbers[movable[0] : movable[-1] + 1]
            files += [self._included[n] for n in numbers if n in self._included and self._has_text(self._included[n])]
        return found

    def _is_pinned(self, number: int) -> bool:
        block = self._blocks[number]
        stays = self.pin_fixed or not block.text.strip("\ufeff \t\r\n") or is_frame(self.draft.syntax, block)
        return not block.title and stays

    def _begins_the_document(self, number: int) -> bool:
        block = self._blocks[number]
        return self.draft.kind == "latex" and "\\begin{document}" in block.text and is_frame(self.draft.syntax, block)

    def _is_heading(self, number: int) -> bool:
        """One that stands alone between two includes is fixed, for want of words."""
        return not self._is_pinned(number) and bool(scan(self.draft.syntax, self._blocks[number].text).headings)

    def _show(self, number: int, most: int) -> str:
        text = self._blocks[number].text.strip()
        most = min(most, 2 * LEAST_SHOWN) if self._is_pinned(number) else most
        text = text if len(text) <= most else f"{text[: most * 2 // 3]} [...] {text[-most // 3 :]}"
        return f"[{number}{', stays' if self._is_pinned(number) else ''}] {text}"

    def _order(self, reply: str) -> Order:
        given: dict[str, list[int]] = {}
        for name, listed in _ORDER.findall(reply):
            if (file := name or next(iter(self._bodies))) not in self._bodies or file in given:
                raise Rejected(f"give at most one <order> for each of {', '.join(self._bodies)}")
            ranges = [(int(a), int(b or a)) for a, b in re.findall(r"(\d{1,6})(?:\s*[-\u2013]\s*(\d{1,6}))?", listed)]
            given[file] = [n for a, b in ranges for n in self._range(a, b)]
        if not given:
            raise Rejected("it has no <order>")
        placed = {n for numbers in given.values() for n in numbers}
        order = {file: given.get(file, [n for n in body if n not in placed]) for file, body in self._bodies.items()}
        counts = Counter(n for numbers in order.values() for n in numbers)
        if wrong := [str(n) for body in self._bodies.values() for n in body if counts[n] != 1]:
            raise Rejected(f"each block must be listed once, and these are not: {', '.join(wrong[:20])}")
        for file, body in self._bodies.items():
            fixed = [[n for n in each if not self._blocks[n].title] for each in (body, order[file])]
            pinned = [list(filter(self._is_pinned, each)) for each in fixed]
            if set(fixed[0]) != set(fixed[1]) or pinned[0] != pinned[1]:
                raise Rejected(f"the includes of {file} must stay in it, and the blocks marked `stays` in their order")
        return order

    def _range(self, first: int, last: int) -> list[int]:
        """The numbers between may be those of an included file's blocks."""
        for body in self._bodies.values():
            if first in body and last in body and first <= last:
                return body[body.index(first) : body.index(last) + 1]
        raise Rejected(f"{first}-{last} is no run of blocks of one file")

    def _file(self, file: str, order: Order, blocks: Sequence[Piece]) -> Iterator[tuple[int, Piece]]:
        """A block that has a new neighbour is set off from it by an empty line."""
        old, body = self._by_file[file], self._bodies.get(file)
        new = [*old[: old.index(body[0])], *order[file], *old[old.index(body[-1]) + 1 :]] if body else old
        new = [n for n in new if blocks[n].text]
        newline, follows = "\r\n" if "\r\n" in self.draft.text(file) else "\n", dict(pairwise([*old, -1]))
        for number, following in pairwise([*new, -1]):
            text = blocks[number].text
            if follows.get(number) != following and text.strip("\ufeff"):
                text = text.rstrip("\r\n") + newline * (1 if following < 0 else 2)
            yield number, blocks[number].model_copy(update={"file": file, "text": text})

    def _reading_order(self, files: dict[str, list[tuple[int, Piece]]]) -> list[tuple[int, Piece]]:
        left = dict(files)

        def read(file: str) -> Iterator[tuple[int, Piece]]:
            for number, piece in left.pop(file, ()):
                yield number, piece
                yield from read(self._included.get(number, ""))

        return [each for file in files for each in read(file)]

    def _passages(self, new: Sequence[int], edited: Sequence[Piece]) -> list[Passage]:
        def placed(numbers: Sequence[int], blocks: Sequence[Piece]) -> dict[int, tuple[int, str]]:
            free = [n for n in numbers if blocks[n].title]
            return {n: (above, blocks[above].text.strip()[-SEAM:]) for above, n in pairwise(free)}

        was, now = placed(range(len(self._blocks)), self._blocks), placed(new, edited)
        changed, moved = [], []
        for number, block in enumerate(self._blocks):
            texts, title = (block.text.strip(), edited[number].text.strip()), block.title or block.file
            (old_above, old_words), (new_above, new_words) = (each.get(number, (-1, "")) for each in (was, now))
            if texts[0] != texts[1]:
                changed.append(Passage(title, *texts))
            elif block.title and old_above != new_above:
                rest = (
                    f"The passage has moved. It used to follow:\n{old_words}\n\nIt now follows:\n{new_words}\n\n"
                    "Say only whether a word in it, such as 'this' or 'they', now refers to something else."
                )
                moved.append(Passage(title, *texts, rest))
        return changed + moved
