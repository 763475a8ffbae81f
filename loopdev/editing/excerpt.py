"""The parts of a long text that bear on a subject."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

GAP = "[...]"
MAX_SECTION = 40  # lines

_UNDERLINE = re.compile(r"([=~^\"*+#-])\1{2,}\s*")


def headings(text: str) -> list[range]:
    """The lines of each heading of a document in Markdown, AsciiDoc or reStructuredText, counted from 0."""
    lines, found, is_code = text.splitlines(), [], False
    for number, line in enumerate(lines):
        is_code ^= line.startswith("```")
        if not is_code and re.match(r"(?:#{1,6}|={1,6}) +\S", line):
            found.append(range(number, number + 1))
        elif not is_code and number and _UNDERLINE.fullmatch(line) and re.match(r"\S", lines[number - 1]):
            found.append(range(number - 1, number + 1))
    return found


def excerpt(text: str, subject: str, limit: int, outline: Sequence[range] = ()) -> str:
    """Whole, or else its start and the passages that share the subject's rarer words, in `limit` characters.

    With an `outline` of headings, it shows the sections that the subject names, and the other headings if they fit.
    """
    if len(text) <= limit:
        return text
    lines = text.splitlines(keepends=True)
    terms = {*re.findall(r"\w[\w.]{2,}\w", subject), *re.findall(r"[`'\"]([^`'\"\n]{4,})[`'\"]", subject)}
    terms |= {line.strip() for line in subject.splitlines() if len(line.strip()) > 8}  # as a traceback quotes them
    rarity = {term: len(term) / text.count(term) for term in sorted(terms) if 0 < text.count(term) <= 12}
    weights = [sum(weight for term, weight in rarity.items() if term in line) for line in lines]
    centres = [n for n in sorted(range(len(lines)), key=lambda n: -weights[n])[:4] if weights[n]]
    above = (max((each for each in outline if each.start <= n), key=min, default=()) for n in centres)
    # A changelog is written to at its top, so the start gets whatever room is left.
    wanted = [
        *range(3),
        *_named_sections(lines, subject, outline),
        *(n for heading in above for n in heading),
        *(n for centre in centres for n in range(centre - 1, centre + 2)),
        *range(12),
        *(n for centre in centres for n in range(centre - 6, centre + 16)),
        *(n for heading in outline[:MAX_SECTION] for n in heading),
        *range(12, len(lines)),
    ]
    shown = set()
    for number in (n for n in dict.fromkeys(wanted) if 0 <= n < len(lines)):
        if (limit := limit - len(lines[number])) < 0:
            break
        shown.add(number)
    return "".join(line if n in shown else f"{GAP}\n" for n, line in enumerate(lines) if n in shown or n - 1 in shown)


def _named_sections(lines: list[str], subject: str, outline: Sequence[range]) -> Iterator[int]:
    """The headings and then the lines of the sections with two titles that the subject has: rare ones, then long ones.

    A changelog repeats `Fixed` under every release, and those must not crowd out the one release that is named.
    """
    titles = {each: lines[each.start].strip("#= `*\r\n").lower() for each in outline}
    named = [each for each, title in titles.items() if re.search(rf"(?<!\w){re.escape(title)}(?!\w)", subject.lower())]
    counts = Counter(titles.values())
    named.sort(key=lambda each: (counts[titles[each]], -len(titles[each])))
    best = list(dict.fromkeys(titles[each] for each in named))[:2]
    chosen = [each for each in named if titles[each] in best]
    yield from (n for heading in chosen for n in heading)
    for heading in chosen:
        end = min((each.start for each in outline if each.start > heading.start), default=len(lines))
        yield from range(heading.stop, min(end, heading.stop + MAX_SECTION))
