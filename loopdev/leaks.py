"""Secret detection for any text: files, prompts, replies and tool output.

detect-secrets supplies the patterns. Its scanner is bypassed on purpose: it obeys allowlist comments,
skips files by their extension, and can send what it finds to the provider.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

MARKER = "[loopdev:redacted]"
_CHUNK, _OVERLAP = 4_000_000, 10_000  # bytes

# Entropy alone flags checksums and UUIDs, and an address is not a credential.
_NOISY = {"Base64HighEntropyString", "HexHighEntropyString", "IPPublicDetector", "KeywordDetector"}
# These match a prefix or a shape that ordinary text has too; _OWN has a stricter pattern where one is needed.
_LOOSE = {"PrivateKeyDetector", "BasicAuthDetector", "ArtifactoryDetector", "TwilioKeyDetector", "JwtTokenDetector"}
_OWN = {
    "Anthropic API key": r"sk-ant-[\w-]{32,}",
    "OpenAI API key": r"\bsk-(?:proj|svcacct|admin)-[\w-]{32,}",
    "GitHub token": r"github_pat_\w{50,}",
    "Google API key": r"\bAIza[\w-]{35}",
    "Hugging Face token": r"\bhf_[A-Za-z0-9]{34,}",
    "JSON Web Token": r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
    "Private key": r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\w:,+/=\s\\\"'-]{0,200}?)"
    r"(?P<value>[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s\\\"']*)",
}
_NAMED = (
    r"(?i)(?:secret|passw(?:or)?d|passphrase|pwd|token|credential|(?:api|access|auth|private|signing)[_-]?key)"
    r"(?P<suffix>\w{0,30})[\"']?\]?(?::\s?\w+\s?)?\s{0,3}(?::=|=>|[:=])\s{0,3}[br]?"
    r"(?:(?P<quote>[\"'])(?P<value>[^\s\"']{10,200})(?P=quote)|(?P<bare>[\w+/=!@%^&*~-]{12,200})(?=\s|$))"
)
_BEARER = r"(?i)\bbearer (?P<value>[\w.+/=-]{20,400})"
_IN_URL = r"://[^\s:/@\"']{1,100}:(?P<value>[^\s:/@\"']{8,200})@"
_ABOUT_A_SECRET = re.compile(r"(?i)hash|sha\d|digest|checksum|_id$|url|uri|path|file|name|pattern|regex|chars")
_PLACEHOLDER = re.compile(
    r"(?i)example|dummy|fake|sample|placeholder|change.?(?:me|this)|your[_-]|not.?a.?real|redacted|"
    r"x{5}|0{8}|\*{4}|\.{3}|abcdef|123456|[<{]\w+[>}]|\$\{|\{\{|%\(|^\$[A-Z_]+$"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}")


_known: set[str] = set()


@dataclass(frozen=True)
class Leak:
    kind: str
    start: int
    end: int


def find(text: str) -> list[Leak]:
    """Every secret in `text`, in order and without overlaps."""
    leaks: list[Leak] = []
    for leak in sorted(
        (*_by_shape(text), *_by_context(text), *_by_value(text)), key=lambda leak: (leak.start, -leak.end)
    ):
        if not leaks or leak.start >= leaks[-1].end:
            leaks.append(leak)
        elif leak.end > leaks[-1].end:
            leaks[-1] = Leak(leaks[-1].kind, leaks[-1].start, leak.end)
    return leaks


def hide(value: str) -> None:
    """Whatever it looks like, and also as a traceback, JSON or an address would spell it."""
    _known.update((value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(value, safe="", errors="replace")))


def without_known(text: str) -> str:
    """Far quicker than `redact`, for the many names of tests."""
    for secret in sorted(_known, key=len, reverse=True):  # one may be a part of another
        text = _occurrences(secret).sub(MARKER, text) if secret in text else text
    return text


def in_file(path: Path) -> Iterator[tuple[Leak, str]]:
    """Each secret of a file of any size and kind, with its text. Its place is not given."""
    with path.open("rb") as file:
        overlap = b""
        while chunk := file.read(_CHUNK):
            text = as_ascii(overlap + chunk)
            if b"\0" in chunk:  # a picture or an archive, in which only a stretch of text is worth the search
                text = "\n".join(re.findall(r"[ -~\r\n\t]{16,}", text))
            yield from ((leak, text[leak.start : leak.end]) for leak in find(text))
            overlap = chunk[-_OVERLAP:]


def as_ascii(data: bytes) -> str:
    """Secrets are ASCII, so dropping NULs reads them out of UTF-16 and UTF-32 as well."""
    return data.replace(b"\0", b"").decode("ascii", "replace")


def masked(text: str) -> str:
    """With the marker in place of each secret, and all else as it was."""
    for leak in reversed(find(text)):
        text = text[: leak.start] + MARKER + text[leak.end :]
    return text


def redact(text: str) -> str:
    """Fit to store or send: without its secrets, or the bytes of a file or a name that were not text."""
    return masked(text.encode(errors="replace").decode())


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    theirs = [
        (kind, pattern)
        for kind, plugin in get_mapping_from_secret_type_to_class().items()
        if plugin.__name__ not in _NOISY | _LOOSE
        for pattern in plugin.denylist
    ]
    return [*theirs, *((kind, re.compile(pattern)) for kind, pattern in _OWN.items())]


def _by_shape(text: str) -> Iterator[Leak]:
    for kind, pattern in _patterns():
        for match in pattern.finditer(text):
            start, end = match.span("value" if "value" in pattern.groupindex else 0)
            value = text[start:end]
            if _entropy(value) >= 3 and (kind == "Private key" or not _PLACEHOLDER.search(value)):
                yield Leak(kind, start, end)


def _by_context(text: str) -> Iterator[Leak]:
    for kind, pattern in (("Secret keyword", _NAMED), ("Bearer token", _BEARER), ("Password in a URL", _IN_URL)):
        for match in re.finditer(pattern, text):
            group = "value" if match["value"] else "bare"
            if _looks_random(match[group]) and not _ABOUT_A_SECRET.search(match.groupdict().get("suffix", "")):
                yield Leak(kind, *match.span(group))


def _by_value(text: str) -> Iterator[Leak]:
    for secret in (each for each in _known if each in text):
        yield from (Leak("One of your own secrets", *match.span()) for match in _occurrences(secret).finditer(text))


def _occurrences(secret: str) -> re.Pattern[str]:
    """A short word or number counts only on its own, since longer ones hold it by chance."""
    alone = secret.isalnum() and len(secret) < 8
    return re.compile(rf"(?<![^\W_]){secret}(?![^\W_])" if alone else re.escape(secret))


def _looks_random(value: str) -> bool:
    if _PLACEHOLDER.search(value) or _UUID.fullmatch(value) or "://" in value:
        return False
    in_words = sum(map(len, _WORD.findall(value))) / len(value)
    mixed = bool(re.search(r"[A-Za-z]", value)) and bool(re.search(r"\d|[a-z][A-Z]{2}", value))
    return mixed and _entropy(value) >= 3 and in_words < (0.6 if len(value) < 24 or "_" in value else 0.75)


def _entropy(value: str) -> float:
    return -sum(n / len(value) * math.log2(n / len(value)) for n in Counter(value).values())
