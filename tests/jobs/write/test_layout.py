"""Moving, merging and reordering sections."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopdev.errors import Rejected
from loopdev.jobs.write.layout import Layout
from loopdev.prose import drafts
from loopdev.prose.word import document
from loopdev.reviewers.prose import floors, headings
from tests.support import word
from tests.support.prose import CLEAR, VAGUE, prose, scoring

TEXT = "# Results\n\nRain rose by 5 mm [@rain].\n\n# Method\n\nWe used 12 gauges.\n\n# Sites\n\nAll were farms.\n"
MOVED = "# Method\n\nWe used 12 gauges.\n\nAll were farms.\n\n# Results\n\nRain rose by 5 mm [@rain].\n"
BRIEF = "Put the method first, and merge Sites into it"
ORDER = "<order>2-5, 0-1</order><edit><old># Sites</old><new></new></edit>"
FILES = {
    "main.tex": "\\documentclass{article}\n\\begin{document}\n\\section{A}\n\\input{a}\n\\section{B}\n\\input{b}\n"
    "\\end{document}\n",
    "a.tex": "First words.\n\nSecond words.\n",
    "b.tex": "Third words.\n",
}


def moving(**answers):
    usual = {"brief": {"orders": [{"kind": "move", "words": BRIEF}]}, "evaluate": scoring({"Rain": 5})}
    return prose(**{**usual, "rearrange": ORDER, **answers})


def test_sections_are_reordered_and_merged(write, loopdev):
    Path("a.md").write_text(TEXT)
    ran = write(script := moving(), draft="a.md", brief=BRIEF)
    assert (ran.code, ran.json["iterations"], Path("a.revised.md").read_text()) == (0, 1, MOVED)
    assert (script.asked["claims"], loopdev("replay").code) == (1, 0)


@pytest.mark.parametrize(
    ("answers", "why"),
    [
        ({"rearrange": "<order>2-5, 0</order>"}, "listed once, and these are not: 1"),
        ({"rearrange": f"{ORDER}<edit><old>5 mm</old><new>5 cm</new></edit>"}, "5 mm became 5 cm"),
        ({"rearrange": f"{ORDER}<edit><old> [@rain]</old><new></new></edit>"}, "citations: rain"),
        ({"claims": {"differences": [{"before": "All", "kind": "changed"}]}}, "changes the meaning"),
    ],
)
def test_a_move_is_held_to_the_floors_over_the_whole_draft(write, answers, why):
    Path("a.md").write_text(TEXT)
    ran = write(moving(**answers), "--max-iters", 1, draft="a.md", brief=BRIEF)
    assert (ran.code, ran.json["output"], why in ran.json["scores"][1]["verdict"]) == (1, None, True)


@pytest.mark.parametrize(("order", "code"), [("1, 0, 2, 3", 0), ("3, 2, 1, 0", 1)])
def test_a_word_draft_is_rearranged_only_as_far_as_it_can_be_written_back(write, order, code):
    tables = (f"<w:tbl><w:tr><w:tc>{word.paragraph(each)}</w:tc></w:tr></w:tbl>" for each in ("north", "south"))
    Path("a.docx").write_bytes(word.made(word.paragraph("Rain fell hard."), word.paragraph("Hail came."), *tables))
    ran = write(moving(rearrange=f"<order>{order}</order>"), "--max-iters", 1, draft="a.docx", brief=BRIEF)
    assert (ran.code, "stay in their order" in ran.json["scores"][1]["verdict"]) == (code, bool(code))
    assert code or document.opened(Path("a.revised.docx").read_bytes()).text.startswith("Hail came.\n\nRain")


@pytest.fixture
def paper():
    for name, text in FILES.items():
        Path(name).write_text(text)
    return drafts.read(Path("main.tex")).draft


def numbers(layout):
    lines = (block.partition("] ") for text in layout.shown(9999).values() for block in text.split("\n\n"))
    return {words.split()[0]: number[1:] for number, _, words in lines}


def test_files_are_reordered_by_their_includes_and_text_moves_between_them(paper):
    layout = Layout(paper)
    n = numbers(layout)
    main = ", ".join(n[each] for each in (r"\section{B}", r"\input{b}", r"\section{A}", r"\input{a}"))
    reply = f'<order file="main.tex">{main}</order><order file="b.tex">{n["Third"]}, {n["Second"]}</order>'
    new = layout.rearranged(reply).draft
    assert new.text("main.tex").split()[2:-1] == [r"\section{B}", r"\input{b}", r"\section{A}", r"\input{a}"]
    assert [new.pieces[index].text for index in new.sections] == ["Third words.\n\nSecond words.\n", "First words.\n"]
    with pytest.raises(Rejected, match="must stay"):
        layout.rearranged(f'<order file="b.tex">{n["Third"]}, {n[chr(92) + "input{a}"]}</order>')


def test_nothing_outside_the_named_sections_moves():
    Path("a.md").write_text(TEXT)
    layout = Layout(headings.only(drafts.read(Path("a.md")).draft, ["Method"]), pin_fixed=True)
    assert [each.partition("] ")[2] for each in layout.shown(999)["a.md"].split("\n\n")] == [
        "# Method",
        "We used 12 gauges.",
    ]


@given(st.permutations(range(1, 6)), st.sampled_from(["\n", "\r\n"]))
def test_any_order_keeps_every_block_whole(order, newline):
    blocks = ["# A", "One.", "```\nx\n\ny\n```", "| a |\n|---|\n| 1 |", "Two\nlines."]
    head, tail = "---\ntitle: T\n---\n\n", "\n\n# References\n\nVega.\n"
    Path("a.md").write_bytes((head + "\n\n".join(blocks) + tail).replace("\n", newline).encode())
    layout = Layout(drafts.read(Path("a.md")).draft)
    first = int(layout.shown(999)["a.md"][1])
    new = layout.rearranged(f"<order>{[n + first - 1 for n in order]}</order>").draft
    assert new.text("a.md") == (head + "\n\n".join(blocks[n - 1] for n in order) + tail).replace("\n", newline)


@pytest.mark.parametrize(
    "abstract", ["\\begin{abstract}\nHail fell somehow.\n\\end{abstract}", "\\abstract{Hail fell somehow.}"]
)
def test_an_abstract_in_the_preamble_is_revised_and_nothing_moves_there(write, abstract):
    head = (
        "\\documentclass{article}\n%\\abstract{Old, somehow.}\n\\newcommand{\\summary}{\\abstract{Unused, somehow.}}\n"
    )
    rest = "\\title{Rain, somehow}\n\\begin{document}\nRain fell.\n\nSnow fell.\n\\end{document}\n"
    text = f"{head}{abstract}\n{rest}"
    Path("a.tex").write_text(text)
    draft = drafts.read(Path("a.tex")).draft
    assert [draft.pieces[n].text.strip() for n in draft.sections] == [abstract, "Rain fell.\n\nSnow fell."]
    assert floors.body(draft) == f"{abstract}\n\nRain fell.\n\nSnow fell."
    assert Layout(draft).shown(10_000) == {"a.tex": "[4] Rain fell.\n\n[5] Snow fell."}
    write(None, "--section", "Abstract", draft="a.tex")
    assert Path("a.revised.tex").read_text() == text.replace(f"Hail fell {VAGUE}", f"Hail fell {CLEAR}")
