"""Files as people save them open, or are refused with the cause."""

from pathlib import Path

import pytest

from loopdev import settings, text_files
from loopdev.errors import BadInput
from loopdev.jobs.workflow import files
from loopdev.memory.vault import Vault
from loopdev.prose import drafts

FILE = Path("a.txt")
TEXT = "Größere Kunden zahlen später.\r\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_and_written_back_with_or_without_a_mark(mark, encoding):
    FILE.write_bytes((mark + TEXT).encode(encoding))
    assert text_files.words_in(FILE, 1000) == "Größere Kunden zahlen später.\n"
    assert text_files.read_text(FILE, 1000) == (mark + TEXT, encoding)


@pytest.mark.parametrize("text", ["", "a=1", "BM25 ranks\n", "\x1b[31mFAILED\x1b[0m\n"])
def test_ascii_is_written_back_as_utf_8(text):
    FILE.write_text(text)
    assert text_files.read_text(FILE, 1000) == (text, "utf-8")


@pytest.mark.parametrize("data", [b"one\ntwo\0", b"one\n\x01\x02\x03\xff"])
def test_what_is_not_text_is_refused(data):
    FILE.write_bytes(data)
    with pytest.raises(BadInput, match=r"a\.txt is binary"):
        text_files.words_in(FILE, 1000)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(("comment", "encoding"), [("žluťoučký kůň", "cp1250"), ("雨を測定した表", "cp932")])
def test_a_comment_in_another_encoding_leaves_the_settings_as_they_are(mark, comment, encoding):
    Path("loopdev.toml").write_bytes(f'{mark}checks = "make café"\n# '.encode() + comment.encode(encoding))
    assert settings.load(Path.cwd(), {}).checks == ["make café"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_settings_may_have_any_line_ends(end):
    Path("loopdev.toml").write_text("# ours\nmax_iters = 3\n", newline=end)
    assert settings.load(Path.cwd(), {}).max_iters == 3


def test_a_prompt_that_would_be_misread_is_refused_with_its_line():
    Path("a.yaml").write_bytes("# für später\nname: a\nsteps:\n  - {id: fix, prompt: Ändere}\n".encode("cp1252"))
    with pytest.raises(BadInput, match=r"a\.yaml:4: .*Save the file as UTF-8"):
        files.load(Path("a.yaml"))


def test_a_draft_whose_bytes_could_not_be_kept_is_refused():
    FILE.write_bytes("私たちは十二の農場で雨を測定した。".encode("cp932") + b"\x87\x90")
    with pytest.raises(BadInput, match="byte for byte"):
        drafts.read(FILE)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_note_is_found_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "vault").mkdir()
    (tmp_path / "vault/billing.md").write_bytes(TEXT.encode(encoding))
    (found,) = Vault(tmp_path / "vault", ours=False).search("Kunden zahlen", "code", "shop")
    assert found.text == TEXT.strip()
