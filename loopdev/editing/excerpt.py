"""The parts of a long text that bear on a subject."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

GAP = "[...]"
MAX_SECTION = 40  # lines

# A manual may number a section 1.2.3 too, but a title follows that, and no date.
_RELEASE = re.compile(
    r".*\bunreleased\b|(?:v|version |release )\d+\.\d|\d+\.\d+\.\d+\S*(?:$|\s+[-\u2013(\d])|\d+\.\d+(?:$|\W+\d{4}-)"
)
_LABEL = re.compile(r"\w[\w ]*:\s*")  # such as "Fixes:", where a release has no headings of its own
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
    newest = list(_newest_release(lines, outline))
    wanted = [
        *range(3),
        *_named_sections(lines, subject, outline, is_changelog=bool(newest)),
        *newest,
        *(n for heading in above for n in heading),
        *(n for centre in centres for n in range(centre - 1, centre + 2)),
        *range(12),
        *(n for centre in centres for n in range(centre - 6, centre + 16)),
        *(n for heading in outline[:MAX_SECTION] for n in heading),
        *range(12, len(lines)),
    ]
    shown = set()
    longest = limit  # a line that cannot fit, such as a row of badges, must not end the excerpt
    for number in (n for n in dict.fromkeys(wanted) if 0 <= n < len(lines) and len(lines[n]) <= longest):
        if (limit := limit - len(lines[number])) < 0:
            break
        shown.add(number)
    return "".join(line if n in shown else f"{GAP}\n" for n, line in enumerate(lines) if n in shown or n - 1 in shown)


def _title(lines: list[str], heading: range) -> str:
    """Without the link that a changelog puts on a release."""
    return re.sub(r"\[([^][]*)\](?:\([^()]*\))?", r"\1", lines[heading.start]).strip("#= `*\r\n").lower()


def _newest_release(lines: list[str], outline: Sequence[range]) -> Iterator[int]:
    """A changelog is written to there, often after a long preamble. First its headings and the next release's."""
    releases = [each for each in outline if _RELEASE.match(_title(lines, each))]
    if len(releases) >= 3:
        newest, previous = releases[:2]
        yield from (n for each in outline if newest.start <= each.start <= previous.start for n in each)
        yield from (n for n in range(newest.start, previous.start) if _LABEL.fullmatch(lines[n]))
        yield from range(newest.start, min(previous.start, newest.start + MAX_SECTION))


def _named_sections(lines: list[str], subject: str, outline: Sequence[range], *, is_changelog: bool) -> Iterator[int]:
    """The headings and then the lines of the sections with two titles that the subject has: rare ones, then long ones.

    A changelog repeats `Fixed` under every release, and those must not crowd out the one release that is named.
    """
    titles = {each: _title(lines, each) for each in outline}
    named = [each for each, title in titles.items() if re.search(rf"(?<!\w){re.escape(title)}(?!\w)", subject.lower())]
    counts = Counter(titles.values())
    named = [each for each in named if not is_changelog or counts[titles[each]] == 1]
    named.sort(key=lambda each: (counts[titles[each]], -len(titles[each])))
    best = list(dict.fromkeys(titles[each] for each in named))[:2]
    chosen = [each for each in named if titles[each] in best]
    yield from (n for heading in chosen for n in heading)
    for heading in chosen:
        end = min((each.start for each in outline if each.start > heading.start), default=len(lines))
        yield from range(heading.stop, min(end, heading.stop + MAX_SECTION))
