"""Limits on words, --section, and what a draft's length costs."""

import re
from decimal import Decimal
from pathlib import Path

import pytest

from loopdev.jobs.write import estimate
from loopdev.ledger.draft import Draft, Piece, Syntax
from loopdev.reviewers.prose import headings, length
from loopdev.router import routing
from loopdev.router.models import FABLE, HAIKU, OPUS, SONNET, Role
from loopdev.settings import Settings
from tests.jobs.write.test_authoring import chapter
from tests.support.prose import CLEAR, VAGUE, prose, scoring, shown
from tests.support.standin import Reply

NESTED = "Before somehow.\n\n# 1. Aims\n\nA somehow.\n\n## Sub\n\nB somehow.\n\n# Data {#sec:d}\n\nC somehow.\n"
CUT = {"differences": [{"before": "Rain", "kind": "dropped", "order": 1}]}


def draft_of(text, kind="markdown"):
    return Draft(
        kind=kind, named="a", main="a", encodings={"a": "utf_8"}, pieces=(Piece(file="a", text=text, title="a"),)
    )


@pytest.mark.parametrize(
    ("brief", "limit"),
    [
        ("at most 250 words", (250, 0, "")),
        ("Cut this to 100 words, and drop the list", (100, 0, "")),
        ("No more than 1,200 words.", (1200, 0, "")),
        ("keep it under 250 words", (249, 0, "")),
        ("max. 2k words", (2000, 0, "")),
        ("250 words or fewer", (250, 0, "")),
        ("The word limit is 500", (500, 0, "")),
        ("It must not exceed 400 words", (400, 0, "")),
        ("a 150-word abstract", (150, 0, "")),
        ("The abstract may have at most 150 words", (150, 0, "Abstract")),
        ("200-300 words", (300, 200, "")),
        ("cut it from 600 to 250 words", (250, 0, "")),
        ("about 300 words", (330, 270, "")),
        ("at least 700 words", (None, 700, "")),
        ("no fewer than 700 words", (None, 700, "")),
        ("cut it by a third", (400, 0, "")),
        ("Cut this paper by a third, to at most 390 words.", (390, 0, "")),
        ("shorten it by 10%", (540, 0, "")),
        ("cut it in half", (300, 0, "")),
        ("trim 50 words", (550, 0, "")),
        ("keep sentences under 25 words", None),
        ("at most 100 words per section", None),
        ("say that the corpus has 900 words", None),
        ("say that the list grew to 900 words", None),
        ("say that the drug can reduce pain by half", None),
    ],
)
def test_a_limit_is_read_by_code(brief, limit):
    draft = draft_of("# Abstract\n\n" + "word " * 99 + "\n\n# Rest\n\n" + "word " * 499)
    assert [each for _, each in length.stated(brief, draft)] == ([length.Limit(*limit)] if limit else [])


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        ("markdown", "# A title\n\nIt's well-known - see [the map](https://a.example) [@b].\n\n```\nx y\n```\n", 7),
        ("latex", "\\section{A title}\nIt is \\emph{so}~\\cite{a}, $x + y$. % no\n\\[ a = b \\]\n", 6),
        ("text", "\u96e8\u304c\u964d\u308b", 4),
    ],
)
def test_words_are_counted_without_markup(kind, text, words):
    assert length.count(Syntax(kind), text) == words


def cutting(request):
    """To the share that it is told."""
    (text,), aim = shown(request, "The section"), int(re.search(r"share of the limit is (\d+)", request.text)[1])
    return f"<revised>{''.join(re.findall(r'[^ ]+ *', text)[: aim - 10])}</revised>"


def test_a_text_over_its_limit_is_never_ready(write):
    Path("a.md").write_text("It is " + "very " * 298)
    script = prose(evaluate=scoring({"very": 5}), revise=f"<revised>It is {'very ' * 291}</revised>")
    ran = write(script, draft="a.md", brief="Make it at most 250 words")
    assert (ran.code, "it has 293 words by the program's count" in script.prompts["revise"][1]) == (1, True)
    assert [each["summary"] for each in ran.json["findings"]] == [
        "the text has 293 words, and the brief asks for at most 250"
    ]


def test_a_cut_is_shared_among_the_sections_and_kept_though_it_scores_lower(write):
    Path("a.md").write_text(chapter(4))
    script = prose(evaluate=[*[scoring({"Part": 5})] * 2, scoring({"Part": 4.5})], revise=cutting, claims=CUT)
    ran = write(script, draft="a.md", brief="Cut it by a third")
    before, after = (length.count(Syntax("markdown"), Path(each).read_text()) for each in ("a.md", "a.revised.md"))
    assert (ran.code, script.asked["revise"], script.asked["compare"]) == (0, 4, 0)
    assert 0.6 < after / before <= 2 / 3


@pytest.mark.parametrize(("names", "changed"), [(["aims"], "AB"), (["Sub"], "B"), (["Sub", "data"], "BC")])
def test_only_the_named_sections_are_revised(write, names, changed):
    Path("a.md").write_text(NESTED)
    ran = write(None, *(word for name in names for word in ("--section", name)), draft="a.md")
    assert (ran.code, Path("a.revised.md").read_text()) == (0, re.sub(f"(?<=[{changed}] ){VAGUE}", CLEAR, NESTED))


def test_a_section_that_is_not_there_is_refused_with_those_that_are(write, server):
    Path("a.md").write_text(NESTED)
    ran = write(None, "--section", "Results", draft="a.md")
    assert (ran.code, server.requests, "1. Aims; Sub; Data" in " ".join(ran.err.split())) == (2, [], True)


@pytest.mark.parametrize(
    ("kind", "text", "name", "wanted"),
    [
        (
            "latex",
            "x \\begin{abstract}A.\\end{abstract} y \\section{B} z",
            "Abstract",
            "\\begin{abstract}A.\\end{abstract}",
        ),
        ("latex", "x \\abstract{A \\emph{b}.} y \\section{B} z", "Abstract", "\\abstract{A \\emph{b}.}"),
        ("latex", "\\section{A}a\\subsection{B}b\\chapter{C}c", "a", "\\section{A}a\\subsection{B}b"),
        ("rst", "AA\n==\n\na\n\nBB\n--\n\nb\n\nCC\n==\n\nc\n", "AA", "AA\n==\n\na\n\nBB\n--\n\nb\n\n"),
    ],
)
def test_a_section_ends_at_a_heading_of_its_own_level(kind, text, name, wanted):
    draft = headings.only(draft_of(text, kind), [name])
    assert ([draft.pieces[index].text for index in draft.sections], draft.text("a")) == ([wanted], text)


def routed():
    routes = {Role.AUTHOR: routing.Route((FABLE,), (OPUS, SONNET, HAIKU)), Role.EVALUATOR: routing.Route((SONNET,))}
    return routing.priced(routes, None, Settings())


@pytest.mark.parametrize(
    ("words", "budget", "models", "told"),
    [
        (300, 2, [FABLE, OPUS, SONNET], "times that"),
        (8000, 1.5, [OPUS, SONNET], "covers that"),
        (8000, 4, [FABLE, OPUS, SONNET], "2 times that"),
        (80_000, 4, [SONNET], "of its 28 parts, those with most to gain"),
        (80_000, 20, [FABLE, OPUS, SONNET], "--max-iters stops it after 10 of its 28 parts"),
    ],
)
def test_the_author_is_the_best_that_can_finish_a_pass(words, budget, models, told):
    size = estimate.Size(7 * words, words)
    chosen = estimate.with_author_for(size, routed(), Decimal(budget))
    assert [*chosen.routes[Role.AUTHOR].ladder, *chosen.routes[Role.AUTHOR].cheaper] == models
    assert told in estimate.Estimate.of(size, chosen).told(Decimal(budget), 10)


def test_the_estimate_follows_the_length_and_a_budget_that_only_scores_is_refused(write, loopdev, server):
    expected = []
    for sections in (1, 40):
        Path("a.md").write_text(chapter(sections))
        expected += [loopdev("write", "a.md", "Improve it", "--budget", 50, "--dry-run", "--json").json["expected_usd"]]
    assert expected[1] > 20 * expected[0]
    ran = write(None, "--model", "evaluator=claude/sonnet", draft="a.md", budget=0.4)
    assert (ran.code, server.requests, "--section" in ran.err) == (2, [], True)


def test_the_part_with_most_to_gain_goes_first(write):
    Path("a.md").write_text(chapter(4).replace("Part C", "Worst"))
    script = prose({"Worst": 2, VAGUE: 4})
    write(script, "--max-iters", 1, draft="a.md")
    assert shown_first(script) == "# Worst"


def shown_first(script):
    return re.search(r"### The section\n`+\n(.*)", script.prompts["revise"][0])[1]


@pytest.mark.slow
def test_the_ending_names_a_section_that_a_lesser_model_wrote(write):
    Path("a.md").write_text(chapter(2))
    edit = Reply(f"<edit><old>{VAGUE}</old><new>{CLEAR}</new></edit>", fill=True)
    script = prose(brief=Reply('{"orders": []}', fill=True), revise=[Reply("no", fill=True), edit] * 2)
    ran = write(script, "--no-memory", draft="a.md", budget=1.75)
    ((title, model),) = ran.json["lesser_models"].items()
    assert (ran.code, title, "haiku" in model) == (0, "Part B", False)
    assert f"{model}, a lesser model than the author, wrote: Part B." in ran.json["notes"]
    assert "One pass over 2,1" in ran.err
