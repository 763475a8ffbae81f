"""Where a file differs from its formatted form."""

import pytest

from loopdev.languages import unformatted


@pytest.mark.parametrize(
    ("code", "wanted", "places"),
    [
        (b"a\nb\nc\n", b"a\nb\nc\n", []),
        (b"a\nb\nc\nd\n", b"A\nb\nC\nD\n", [range(1, 2), range(3, 5)]),
        (b"a\nc\n", b"a\n\nc\n", [range(2, 3)]),
        (b"a\r\nb\n", b"a\nb\n", [range(1, 2)]),
        (b"a\nb", b"a\nb\n", [range(2, 3)]),
        (b"\0\n@@ -7 \n", b"\0\n", [range(2, 3)]),
    ],
)
def test_each_place_is_given_by_its_lines_whatever_the_users_settings(isolated, code, wanted, places):
    (isolated / ".gitconfig").write_text(
        "[core]\nautocrlf = true\n[diff]\ninterHunkContext = 5\n[color]\nui = always\n"
    )
    assert unformatted.places(code, wanted) == places


def test_a_generated_file_of_many_like_lines():
    code = b"".join(b"def test_%d():\n    check('%d')\n\n\n" % (n, n) for n in range(10_000))
    assert unformatted.lines(code, code.replace(b"'", b'"')) == set(range(2, 40_000, 4))
