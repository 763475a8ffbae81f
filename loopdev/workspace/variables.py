"""Which values of environment variables are secrets."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r"(?i)secret|passw|passphrase|passcode|token|credential|webhook|mnemonic|"
    r"(?:^|_)(?:\w*key|pass|pw|auth|pat|dsn|pin|salt|seed|otp|sk|cookie|private)\d*(?:_|$)|[a-z](?<!old)_?pwd(?:_|$)"
)
# The last word of a name that holds a setting, even one about a secret, such as TOKEN_TYPE.
_SETTING_NAME = re.compile(
    r"(?i)(?:^|_)(?:name|env|environment|mode|level|hosts?|port|region|zone|lang|language|locale|tz|timezone|version|"
    r"dir|folder|root|home|path|file|sock|module|backend|engine|driver|provider|model|type|method|algorithm|format|"
    r"header|prefix|domain|origins?|size|bytes|length|limit|count|timeout|ttl|expiry|lifetime|seconds|minutes|days|ms|"
    r"workers|retries|tokens|enabled|debug)$"
)
_ADDRESS_NAME = re.compile(r"(?i)(?:token|auth|password|key)\w*_(?:url|uri|endpoint)$")  # where a secret is sent to
_EVERYDAY = re.compile(
    r"(?i)true|false|yes|none|null|default|(?:en|dis)abled|dev(?:elopment)?|prod(?:uction)?|staging|local(?:host)?|"
    r"test(?:ing)?|debug|postgres|mysql|redis|root|admin|user|guest|pass(?:word)?|secret|token|example|dummy|"
    r"127\.0\.0\.1|0\.0\.0\.0|\$\{[^}]*\}|<[\w -]+>|\{+ ?\w+ ?\}+|(?:change.?(?:me|this)|your[_-]|placeholder).*"
)
_WORDS = re.compile(r"(?!.*[^aeiouy\W\d_]{5})[A-Z]?[a-z]{1,10}(?:[ ._-][A-Z]?[a-z]{1,10})?|[A-Z]{1,8}")
_RANDOM_STRETCH = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}|[A-Za-z\d]{20}")
_PATH = re.compile(r"(?:~|\.{1,2})?(?:/[a-z\d_.-]{1,19}){2,}/?|\.{1,2}/[a-z_.-]{0,19}")
_INNER_PASSWORD = re.compile(r"(?i)(?:password|pwd|secret|token|key)=([^;&\s]+)|^[\w.-]+:(\S+)@")  # as in a DSN
_URL = re.compile(r"[\w+.:-]+://(?:(?P<login>[^/\s]*)@)?(?P<host>[^/?#\s]*)(?P<rest>\S*)")


def secrets_in(name: str, value: str, *, private: bool) -> Iterator[str]:
    """The value, or the parts of it, to hide.

    In a `private` file everything is a secret that is not plainly a setting. Elsewhere the name must say so.
    """
    named = is_secret_name(name)
    if url := _URL.fullmatch(value):
        found = [*_in_address(url, private=private or named), *([value] if named and not url["login"] else [])]
    elif named:
        is_file = value.startswith(("/", "~", ".")) and os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
        found = [] if is_file or len(value) < (4 if private else 6) else [value]
    else:
        found = [value] if private and not _is_setting(name, value) else []
    found += (first or second for first, second in _INNER_PASSWORD.findall(value)) if private and not url else ()
    lines = [line.strip() for each in found for line in each.splitlines() if len(line) >= 16 and "-----" not in line]
    yield from (each for each in {*found, *lines} if len(each) >= 4 and not _EVERYDAY.fullmatch(each))


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not (_SETTING_NAME.search(name) or _ADDRESS_NAME.search(name))


def is_guessable(value: str) -> bool:
    """Whether ordinary code could hold the same word or number for a reason of its own."""
    return bool(re.fullmatch(r"(?i)[a-z_ .-]{1,19}|[\d.]{1,8}", value))


def _is_setting(name: str, value: str) -> bool:
    plain = (
        len(value) < 6 or _WORDS.fullmatch(value) or _PATH.fullmatch(value) or re.fullmatch(r"\d{1,3}(?:\.\d+)+", value)
    )
    described = (_SETTING_NAME.search(name) or _ADDRESS_NAME.search(name)) and not _RANDOM_STRETCH.search(value)
    return bool(plain or described)


def _in_address(url: re.Match[str], *, private: bool) -> Iterator[str]:
    """Its password, and the tokens of its path and query, which an error often prints without the host."""
    user, _, password = (url["login"] or "").partition(":")
    yield from (password, unquote(password))
    for part in re.split(r"[/?&#;]", f"{user}/{url['rest']}") if private else ():
        key, _, text = part.rpartition("=")
        if _RANDOM_STRETCH.search(text) or is_secret_name(key):
            yield text
