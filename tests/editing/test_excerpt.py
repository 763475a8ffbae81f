"""A long document is shown by the headings that matter."""

import pytest

from loopdev.editing.excerpt import excerpt, headings

TITLES = ["Install", "Usage", "Options", "Exit codes", "Licence"]
STYLES = {"markdown": lambda title: f"## {title}", "rst": lambda title: f"{title}\n{'-' * len(title)}"}


@pytest.mark.parametrize("heading", STYLES.values(), ids=STYLES)
def test_the_section_that_is_named_is_whole_and_the_others_keep_their_headings(heading):
    bodies = {title: "".join(f"Row {n}{title[0]} of filler.\n" for n in range(30)) for title in TITLES}
    text = "".join(f"{heading(title)}\n\n{body}\n" for title, body in bodies.items())
    shown = excerpt(text, 'Add 3 under "exit codes".', 1200, headings(text))
    assert (bodies["Exit codes"] in shown, "Row 20O" in shown) == (True, False)
    assert all(f"{heading(title)}\n" in shown for title in TITLES)


def test_a_comment_in_a_code_block_is_no_heading():
    assert headings("# Title\n```sh\n# a comment\n```\nMore\n====\n") == [range(1), range(4, 6)]


def test_every_section_of_one_title_is_shown():
    filler = "Other words.\n" * 100
    text = "".join(f"## Parser {n}\n{filler}### limit\nAt most {n}.\n### type\n" for n in range(6))
    shown = excerpt(text, "Say more under each limit", 600, headings(text))
    assert [f"At most {n}." in shown for n in range(6)] == [True] * 6


def test_a_title_that_every_release_repeats_does_not_crowd_out_the_release_that_is_named():
    older = "".join(f"1.{n}\n---\n\nBugfixes\n~~~~~~~~\n\n" + f"- An old fix of {n}.\n" * 30 for n in range(20))
    newest = "".join(f"- News number {n}.\n" for n in range(20))
    text = f"History\n=======\n\ndev\n---\n\n{newest}\n{older}"
    assert newest in excerpt(text, "In the `dev` section, add a line to the Bugfixes.", 2000, headings(text))
