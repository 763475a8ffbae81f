"""With a real TeX, and a real browser."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.test_page import MARKUP, QUIET
from tests.support.prose import BIB, CLEAR, PAPER, VAGUE, prose, revising

pytestmark = pytest.mark.slow


def compiles(file):
    return subprocess.run(["latexmk", "-pdf", "-interaction=batchmode", file], capture_output=True).returncode == 0


def test_a_revision_that_does_not_compile_goes_back_with_the_error(write, loopdev):
    Path("my paper.tex").write_text(PAPER)
    script = prose(revise=[revising(VAGUE, rf"\nosuch {CLEAR}"), revising(VAGUE, CLEAR)])
    assert write(script, draft="my paper.tex").code == 0
    assert "Undefined control sequence" in script.prompts["revise"][1]
    assert sorted(path.suffix for path in Path().glob("my*")) == [".tex", ".tex"]
    assert compiles("my paper.revised.tex")
    assert loopdev("replay").code == 0


def test_a_chapter_is_compiled_within_its_thesis(write):
    Path("thesis/ch").mkdir(parents=True)
    Path("common.tex").write_text("\\newcommand{\\rain}{rain}\n")
    head = "\\documentclass{report}\\input{../common}\n\\begin{document}\n"
    Path("thesis/main.tex").write_text(head + "This is the opening.\n\\include{ch/one}\n\\end{document}\n")
    Path("thesis/ch/one.tex").write_text(f"\\chapter{{One}}\nWe measured the \\rain{{}} {VAGUE}.\n")
    script = prose(revise=[revising(VAGUE, f"a_b {CLEAR}"), revising(VAGUE, CLEAR)])
    assert Path(write(script, draft="thesis/ch/one.tex").json["output"]).name == "one.revised.tex"
    assert "Missing $" in script.prompts["revise"][1]
    ran = write(draft="thesis/main.tex")
    assert CLEAR in Path(ran.json["output"], "thesis/ch/one.tex").read_text()
    assert VAGUE in Path("thesis/ch/one.tex").read_text()


def test_no_shell_escape_and_no_latexmkrc_runs(write, user_settings):
    user_settings("sandbox = false")
    Path("latexmkrc").write_text(f'system("touch {Path.cwd()}/ran");')
    escape = (
        f"\\immediate\\write18{{touch {Path.cwd()}/ran}}\\ifnum\\pdfshellescape>0 \\broken\\fi\n\\begin{{document}}"
    )
    Path("a.tex").write_text(PAPER.replace("\\begin{document}", escape))
    ran = write(draft="a.tex")
    assert (ran.code, Path("ran").exists(), "No revision is compiled" in ran.out) == (0, False, False)


def test_an_original_that_does_not_compile_is_said_to_be_unchecked(write):
    Path("a.tex").write_text(PAPER.replace("article", "nosuchclass"))
    assert "nosuchclass.cls" in " ".join(write(draft="a.tex").json["notes"])


def test_a_new_review_takes_its_papers_from_a_pdf_and_compiles(write):
    Path("soil.tex").write_text(
        "\\documentclass{article}\\begin{document}Vega, 2021. Erosion rose 14\\%.\\end{document}"
    )
    assert compiles("soil.tex")
    Path("refs.bib").write_text(BIB)
    text = rf"\section{{Rain}} It is measured {CLEAR} \cite{{rain}}. Vega (2021) saw 14\% more erosion."
    script = prose(outline={"sections": [{"title": "Rain", "covers": "erosion"}]}, compose=f"<revised>{text}</revised>")
    assert write(script, "--sources", "soil.pdf", "refs.bib", draft="review.tex").code == 0
    assert compiles("review.tex")
    assert "Okafor" in Path("review.bbl").read_text()


def test_the_page_has_the_word_diff_and_each_dimension_by_iteration(write, loopdev):
    from playwright.sync_api import sync_playwright

    Path("a.txt").write_text(f"We measured the rain {VAGUE}. {MARKUP}\n")
    assert write(prose(revise=[*["nonsense"] * 2, revising(VAGUE, f"{CLEAR} <b>")]), draft="a.txt").code == 0
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(f"file://{loopdev('show', '--html').out.strip()}")
        assert [page.locator(tag).inner_text().strip() for tag in ("del", "ins")] == [f"{VAGUE}.", f"{CLEAR} <b>."]
        assert (page.locator("script, img").count(), MARKUP in page.locator(".words").inner_text()) == (0, True)
        cells = page.locator("#dimensions tr", has_text="methodology").locator("td").all_inner_texts()
        assert [cell.strip() for cell in cells] == ["methodology", "0.2", "3", "", "5"]
