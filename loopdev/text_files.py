"""Turning a user's bytes into text. A library names the encoding, here and nowhere else.

Free text may be in a legacy encoding, so chardet is asked. TOML, YAML and JSON are Unicode by their standards, and the
standard library tells those encodings apart without the tenth of a second that chardet takes to load.
"""

import json
from contextlib import suppress
from pathlib import Path

from loopdev.errors import BadInput

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# The 8-bit encodings of the Latin alphabet are too alike to be told apart in a text with few accents.
_LEGACY = ["cp1252", "cp1251", "cp932", "gb18030", "cp949"]


def read_bytes(path: Path, limit: int, kind: str = "such a file") -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file.")
        if path.stat().st_size > limit:
            raise BadInput(f"{path} is larger than {limit:,} bytes, the limit for {kind}.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None


def structured(data: bytes, errors: str = "replace") -> str:
    """TOML, YAML or JSON. A comment may hold any byte, so by default one that is not Unicode becomes U+FFFD."""
    return data.decode(json.detect_encoding(data), errors)


def words_in(path: Path, limit: int) -> str:
    """Free text that is only read: without a byte order mark, and with plain line ends."""
    return with_plain_line_ends(read_text(path, limit)[0].removeprefix("\ufeff"))


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int) -> tuple[str, str]:
    """Free text, with any byte order mark, and the encoding to write it back in."""
    import chardet

    data = read_bytes(path, limit)
    found = chardet.detect(data, max_bytes=limit, include_encodings=_UNICODE + _LEGACY, compat_names=False)["encoding"]
    # Writing must keep the byte order, and may add letters to an ASCII file. A log with colour codes gets no name.
    order = "le" if data.startswith(b"\xff") else "be"
    writable = {"utf-16": f"utf-16-{order}", "utf-32": f"utf-32-{order}", "utf-8-sig": "utf-8", "ascii": "utf-8"}
    encoding = writable.get(found, found) if found else "utf-8"
    with suppress(UnicodeError):
        if "\0" not in (text := data.decode(encoding)):
            return text, encoding
    raise BadInput(f"{path} is binary, or text in an encoding that loopdev does not know. Save it as UTF-8 text.")
