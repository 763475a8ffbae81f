"""The parts of a long text that bear on a subject."""

import re

GAP = "[...]"


def excerpt(text: str, subject: str, limit: int) -> str:
    """Whole, or else its start and the passages that share the subject's rarer words, in `limit` characters."""
    if len(text) <= limit:
        return text
    lines = text.splitlines(keepends=True)
    terms = {*re.findall(r"\w[\w.]{2,}\w", subject), *re.findall(r"[`'\"]([^`'\"\n]{4,})[`'\"]", subject)}
    terms |= {line.strip() for line in subject.splitlines() if len(line.strip()) > 8}  # as a traceback quotes them
    rarity = {term: len(term) / text.count(term) for term in sorted(terms) if 0 < text.count(term) <= 12}
    weights = [sum(weight for term, weight in rarity.items() if term in line) for line in lines]
    centres = [n for n in sorted(range(len(lines)), key=lambda n: -weights[n])[:4] if weights[n]]
    # A changelog is written to at its top, so the start gets whatever room is left.
    wanted = [
        *range(3),
        *(n for centre in centres for n in range(centre - 1, centre + 2)),
        *range(12),
        *(n for centre in centres for n in range(centre - 6, centre + 16)),
        *range(12, len(lines)),
    ]
    shown = set()
    for number in (n for n in dict.fromkeys(wanted) if 0 <= n < len(lines)):
        if (limit := limit - len(lines[number])) < 0:
            break
        shown.add(number)
    return "".join(line if n in shown else f"{GAP}\n" for n, line in enumerate(lines) if n in shown or n - 1 in shown)
