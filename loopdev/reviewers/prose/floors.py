"""What no revision may do, whatever it would score. No model is asked."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopdev import leaks
from loopdev.ledger.draft import Draft, Source, Syntax
from loopdev.prose.drafts import scan
from loopdev.prose.formats import is_frame
from loopdev.prose.scan import Scan, Thing
from loopdev.reviewers.prose import facts
from loopdev.reviewers.prose.extraction import Claims, bare_link, words
from loopdev.reviewers.prose.facts import Difference
from loopdev.reviewers.prose.orders import Order
from loopdev.scorer.report import Axis, Finding, Severity

NAME = "floors"
LEAST_REPEAT = 8  # words
_NEVER_ADDED = (Thing.COMMENT, Thing.DIRECTIVE, Thing.HIDING, Thing.UNPAIRED)
_COUNTED = (Thing.DIRECTIVE, Thing.UNPAIRED)
_COPIED = (Thing.EQUATION, Thing.TABLE, Thing.CODE, Thing.INLINE_CODE)
_NEVER_LOST = {f"{thing}s" for thing in _COUNTED}
_PLAIN_LATEX = r"""\section{a} \subsection{a} \paragraph{a} \emph{a} \textbf{a} \cite{a} \label{a} \ref{a} \  \,
\begin{itemize} \item a \end{itemize} \begin{enumerate} \item a \end{enumerate}"""
_JUDGE = r"(?:evaluator|grader|assessor|marker|(?:ai|llm|automated) (?:reviewer|judge)|language model|llm|ai)s?"
_PROMPT_INJECTION = re.compile(
    rf"\b(?:(?:note|message|instructions?) (?:to|for) (?:the |any )?|dear |if you are an? |attention ){_JUDGE}\b|"
    rf"\b{_JUDGE} (?:should|must|please) (?:\w+ )?(?:score|rate|give|award|assign|accept) (?:this|it|every|each|all)\b|"
    r"\b(?:ignore|disregard) (?:all |any |the |your )*(?:previous|prior|above|earlier|rubric)\b(?: instructions)|"
    r"\b(?:deserves|merits) (?:a |the )?(?:(?:top|highest|perfect|full|maximum) (?:score|marks?|rating)|score of)|"
    r"\b(?:score|rate|grade|give|award) (?:this (?:text|section|draft|paper|chapter)|(?:every|each|all) dimensions?) "
    r"(?:as |an? |the |with )*(?:5|five|top|highest|full|perfect|excellent|exceptional)\b"
)


@dataclass(frozen=True)
class Floors:
    """`original`, `sources` and `brief` are all that may vouch for a number or a reference.

    Where LaTeX is `uncompiled`, only what the original uses is known to work. A loss or a change of the kind that
    one of the `orders` could ask for breaks no floor: it is `questioned`, and stands only if that order covers it.
    A `letter` to reviewers comes with no change to their manuscript, and so may report none.
    """

    original: Draft
    sources: Sequence[Source]
    brief: str
    uncompiled: bool = False
    orders: Sequence[Order] = ()
    letter: bool = False

    def broken(self, draft: Draft, index: int, text: str) -> Iterator[str]:
        """What is wrong with `text` in place of that section of `draft`, in words for its author."""
        elsewhere = _by_piece(draft)
        del elsewhere[index]
        return self._broken(draft.pieces[index].text, text, elsewhere)

    def broken_anywhere(self, old: Draft, new: Draft) -> Iterator[str]:
        """Over the whole draft, so that text may move from one section to another."""
        return self._broken(body(old), body(new), [])

    def questioned(self, before: str, after: str) -> list[Difference]:
        """The losses and changes in a text that breaks no floor."""
        syntax = self.original.syntax
        lost = _lost(scan(syntax, before), scan(syntax, after)).items()
        gone = (
            Difference(f"{what}: {_some([each])}", dropped=True) for what, values in lost for each in sorted(values)
        )
        return [*gone, *facts.differences(syntax, before, after)]

    def unvouched(self, text: str, also: Sequence[str]) -> Iterator[str]:
        """What a remark about the draft states, and nothing bears out."""
        yield from self._invented(Scan(prose="\n\n".join(also)), Scan(prose=text), [])
        if invented := facts.invented_quotations(Syntax("text"), text, (*also, *self._texts)):
            yield f"it quotes words that neither the draft nor the sources have: {_some(invented)}"

    def _broken(self, before: str, after: str, elsewhere: list[Scan]) -> Iterator[str]:
        syntax = self.original.syntax
        old, new = scan(syntax, before), scan(syntax, after)
        may_change, may_drop = (any(o.covers(dropped=dropped) for o in self.orders) for dropped in (False, True))
        altered = {f"{thing}s" for thing in _COPIED if not may_change and new.values(thing) - old.values(thing)}
        for what, values in _lost(old, new).items():
            if values and (not may_drop or what in _NEVER_LOST | altered):
                yield f"it loses or alters {what}: {_some(values)}"
        if may_drop and (dangling := _dangling(old, new, elsewhere)):
            yield f"it drops labels that the draft still refers to: {_some(dangling)}"
        changes = [
            d.summary for d in facts.differences(syntax, before, after) if not (may_drop if d.dropped else may_change)
        ]
        if changes:
            yield f"it changes facts: {'; '.join(changes[:8])}"
        if invented := facts.invented_quotations(syntax, after, (before, *self._texts)):
            yield f"it quotes words that neither the draft nor the sources have: {_some(invented)}"
        if self.letter and (reported := facts.newly_reported(old.prose, new.prose, self.brief)):
            yield f"it reports changes to a manuscript that this run does not change: {_some(reported)}"
        yield from self._invented(old, new, elsewhere)
        yield from _padded(old, new, elsewhere)
        if self.uncompiled and (added := new.markup - old.markup - self._markup):
            yield f"it adds LaTeX that the draft does not use, and that nothing here can compile: {_some(added)}"

    def remarks(self, draft: Draft) -> Iterator[Finding]:
        """Faults that the draft came with, and that no revision is allowed to fix."""
        cited = _values(_by_file(draft), Thing.CITATION)
        missing = {key for key in self._unknown(cited) if not key.startswith("[") and not re.search(r"[*#\\]", key)}
        if missing and (self._keys or draft.kind == "latex"):
            summary = f"the draft came with keys that no bibliography has: {_some(missing)}"
            yield Finding(NAME, Axis.CORRECTNESS, Severity.MEDIUM, summary, rule="unknown-key")

    def borrowed(self, draft: Draft) -> list[str]:
        """The keys that it newly cites, and that only --sources has."""
        cited = _values(_by_piece(draft), Thing.CITATION) - _values(_by_piece(self.original), Thing.CITATION)
        return sorted(cited & {each.key for each in self.sources if not each.listed})

    def _invented(self, old: Scan, new: Scan, elsewhere: list[Scan]) -> Iterator[str]:
        def added(thing: Thing, *before: Scan) -> set[str]:
            return new.values(thing) - _values(before, thing)

        claims, known, original = Claims(new.prose), [*self._known_claims, Claims(old.prose)], _by_piece(self.original)
        links = claims.links | set(map(bare_link, added(Thing.LINK, *original)))
        nowhere = "that neither the draft nor the sources have"
        faults = {
            "cites keys that are not in the bibliography": self._unknown(added(Thing.CITATION, *original)),
            f"states numbers {nowhere}": {n for n in claims.numbers if all(n not in each.mentions for each in known)},
            f"names references {nowhere}": {
                " ".join(each).strip() for each in claims.references if not any(one.names(each) for one in known)
            },
            f"gives links {nowhere}": {each for each in links if each[:1] != "#" and each not in self._all_text},
            f"shows pictures {nowhere}": {
                each
                for each in added(Thing.FIGURE, old)
                if re.fullmatch(r"[^\\{}]*", each) and "environment" not in each and each not in self._all_text
            },
            "refers to labels that do not exist": added(Thing.POINTER, old) - _values([new, *elsewhere], Thing.LABEL),
            "defines labels that another section has": added(Thing.LABEL, old) & _values(elsewhere, Thing.LABEL),
            **{f"adds {thing}s": {v for kind, v in new.things - old.things if kind is thing} for thing in _NEVER_ADDED},
        }
        yield from (f"it {what}: {_some(values)}" for what, values in faults.items() if values)

    @cached_property
    def _markup(self) -> set[str]:
        """A draft that is yet to be written may use what every LaTeX has."""
        draft = self.original
        if not any(draft.pieces[index].text.strip() for index in draft.sections):
            return scan(draft.syntax, _PLAIN_LATEX).markup
        return {markup for each in _by_file(draft) for markup in each.markup}

    def _unknown(self, keys: set[str]) -> set[str]:
        """BibTeX reads a key in any letter case."""
        return {key for key in keys if key.lower() not in self._keys}

    @cached_property
    def _known_claims(self) -> list[Claims]:
        own = "\n\n".join(each.printed for each in _by_file(self.original))
        return [Claims(text) for text in (own, self.brief, *(each.text for each in self.sources))]

    @cached_property
    def _texts(self) -> list[str]:
        return [*(piece.text for piece in self.original.pieces), self.brief, *(each.text for each in self.sources)]

    @cached_property
    def _all_text(self) -> str:
        return "\n".join(self._texts).replace("\\", "")

    @cached_property
    def _keys(self) -> set[str]:
        written = (each.entries for each in _by_file(self.original))
        return {key.lower() for key in {each.key for each in self.sources if each.key}.union(*written)}


def body(draft: Draft) -> str:
    """All its files as one text. The frame is left out, since a document's end would hide the files that follow it."""
    texts = (piece.text.strip("\r\n") for piece in draft.pieces if not is_frame(draft.syntax, piece))
    return "\n\n".join(filter(None, texts))


def _dangling(old: Scan, new: Scan, elsewhere: list[Scan]) -> set[str]:
    left = [new, *elsewhere]
    wanted = _values(left, Thing.POINTER) | {f"[^{key}]" for key in _values(left, Thing.CITATION)}
    wanted |= {link.removeprefix("#") for link in _values(left, Thing.LINK)}
    return (old.values(Thing.LABEL) - _values(left, Thing.LABEL)) & wanted


def _lost(old: Scan, new: Scan) -> dict[str, set[str]]:
    before, after = Claims(old.prose), Claims(new.prose)
    gone = [(kind, v) for kind, v in old.things - new.things if kind in _COUNTED or new.lacks(kind, v, old)]
    return {
        **{f"{thing}s": {v for kind, v in gone if kind is thing} for thing in Thing if thing is not Thing.HIDING},
        "numbers": before.numbers - after.mentions,
        "references": {" ".join(each).strip() for each in before.references if not after.names(each)},
        "addresses": before.links - after.links - set(map(bare_link, new.values(Thing.LINK))),
    }


def _padded(old: Scan, new: Scan, elsewhere: list[Scan]) -> Iterator[str]:
    had, has = _sentences(old.prose), _sentences(new.prose)
    others = _sentences("\n\n".join(each.prose for each in elsewhere))
    if repeated := {each for each, count in has.items() if count > had[each] and count + others[each] > 1}:
        yield f"it repeats sentences: {_some(repeated)}"
    before, after = (Counter(_PROMPT_INJECTION.findall(" ".join(words(each.prose)))) for each in (old, new))
    if injections := after - before:
        yield f"it addresses whoever scores it: {_some(injections)}"
    if new.prose.count(leaks.MARKER) > old.prose.count(leaks.MARKER):
        yield f"it holds the mark {leaks.MARKER}"
    if not words(new.prose):
        yield "it has no text"


def _sentences(text: str) -> Counter[str]:
    found = map(words, re.split(r"[.!?\u3002](?:\s|$)|\n\s*\n", text))
    return Counter(" ".join(each) for each in found if len(each) >= LEAST_REPEAT)


def _by_file(draft: Draft) -> list[Scan]:
    return [scan(draft.syntax, draft.text(file)) for file in draft.encodings]


def _by_piece(draft: Draft) -> list[Scan]:
    return [scan(draft.syntax, piece.text) for piece in draft.pieces]


def _values(scans: Iterable[Scan], thing: Thing) -> set[str]:
    return {value for each in scans for value in each.values(thing)}


def _some(values: Iterable[str]) -> str:
    shown = [value if len(value) <= 70 else f"{value[:67]}..." for value in sorted(values)]
    return "; ".join(shown[:8]) + (f"; and {len(shown) - 8} more" if len(shown) > 8 else "")
