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


@pytest.mark.parametrize("subject", ["Add a bullet under the first `### Fixed`.", "Stop the parser from crashing"])
@pytest.mark.parametrize(
    "top",
    ["[Unreleased](https://example.org/compare)", "[9.1.0] - 2026-01-01", "NEXT (UNRELEASED)", "9.1 - 2026-01-01"],
)
def test_a_changelog_shows_its_newest_release_past_a_long_preamble(subject, top):
    newest = f"## {top}\n\n### Added\n\n- A feature.\n\n### Fixed\n\n- A new fix.\n\n## [9.0.0] - 2025-01-01\n"
    older = "".join(f"### Fixed\n\n- An old fix of the parser.\n\n## [{n}.0.0] - 2020-01-01\n" for n in range(9))
    text = "# Changelog\n\n" + "How to write in this file.\n" * 30 + newest + older
    assert newest in excerpt(text, subject, 300, headings(text))


def test_a_long_release_shows_the_label_of_each_of_its_lists():
    newest = "".join(f"{label}\n\n" + "* An entry.\n" * 50 for label in ("Features:", "Fixes for metadata:"))
    text = "".join(f"## 26.{n}\n\n{newest if n == 3 else 'Old fixes:'}\n" for n in (3, 2, 1))
    shown = excerpt(text, "Stop the crash", 300, headings(text))
    assert ("Fixes for metadata:" in shown, "Old fixes:" in shown) == (True, False)


@pytest.mark.parametrize("number", ["1.2.{}", "1.{} -"])
def test_a_manual_with_numbered_sections_is_no_changelog(number):
    text = "".join(f"## {number.format(n)} Parser\n{'Other words. ' * 50}\n### limit\nAt most {n}.\n" for n in range(4))
    assert "At most 3." in excerpt(text, "Say more under each limit", 300, headings(text))
