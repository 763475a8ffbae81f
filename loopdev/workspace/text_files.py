"""A user's file, as text."""

import codecs
import re
from pathlib import Path

from loopdev.errors import BadInput

# The 8-bit encodings of the Latin alphabet are too alike to be told apart in a text with few accents.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_BYTE_ORDER = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file.")
        if path.stat().st_size > limit:
            raise BadInput(f"{path} is larger than {limit:,} bytes, the limit for such a file.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None


def read_text(path: Path, limit: int) -> tuple[str, str]:
    """The text, with any byte order mark, and the encoding that turns it back into the same bytes."""
    import chardet

    data = read_bytes(path, limit)
    found = chardet.detect(data, max_bytes=limit, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    encoding = found and _BYTE_ORDER.get(data[:2], found.removesuffix("-sig"))
    if not encoding or "\0" in (text := data.decode(encoding, "replace")) or text.encode(encoding, "replace") != data:
        raise BadInput(f"{path} is binary, or text in an encoding that loopdev does not know. Save it as UTF-8 text.")
    return text, encoding


def words_in(path: Path, limit: int) -> str:
    """Of a file that is only read: without a byte order mark, and with plain line ends."""
    return re.sub(r"\r\n?", "\n", read_text(path, limit)[0].removeprefix("\ufeff"))
