"""The pull-request comment, as Markdown renders it."""

import html
import re

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.runs import eval_set, run_of, scripted

import evalkit as ek

OWN_ELEMENTS = {"p", "h3", "h4", "ul", "li", "strong", "span", "table", "thead", "tbody", "tr", "th", "td"}
PIECES = [*"`|\\*_<>@$[]()\n #-+=~&!:1.a", "www.", "://", "GH-", "&lt;", "<b>", "    "]


def rendered(*runs, **limits):
    source = ek.report(*runs, path="comment.md", **limits).read_text("utf-8")
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)


def text_in(page):
    return html.unescape(re.sub("<[^>]*>", "", page)).replace("\u200b", "")


def pair(before, after, **item):
    items = [{"id": "a", "question": "What is it?", "must": "tea", **item}]
    return [ek.run_eval({items[0]["id"]: answer}, items) for answer in (after, before)]


def test_it_gives_one_verdict_and_then_each_broken_item():
    baseline = run_of(*["ppfp"] * 5)
    page = rendered(ek.challenge(baseline, scripted(i1="f", i2="f"), eval_set(4)))
    in_view, _, folded = map(text_in, page.partition("<details>"))
    assert in_view.startswith("❌ Blocked")
    assert re.search(
        r'i1\s+Question: q1\nBefore \(passed 5 of 5\): tea\nAfter \(.+\): coffee\nReason: missing "tea"', in_view
    )
    assert "Question: q2" not in in_view
    assert folded.startswith("1 other failing item\ni2")
    assert not re.search("Unclear|more items|<code>", page)


def test_a_pass_folds_its_failures_and_a_floor_shows_them():
    assert "Question" not in rendered(run_of("pf"), run_of("pf")).partition("<details>")[0]
    floor = rendered(run_of("pf"), run_of("pf"), min_pass=0.9)
    assert "Question: q1" in text_in(floor)
    assert "<details>" not in floor
    assert "Answer: coffee" in text_in(rendered(run_of("pf")))


def test_long_answers_are_shown_from_where_they_part():
    opening = "Thank you for asking. " * 100
    said = text_in(rendered(*pair(opening + "It is tea.", opening + "It is coffee, says sam@example.com.")))
    assert "It is tea." in said
    assert "It is coffee" in said
    assert "sam@" not in said


@settings(max_examples=40)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip))
@example("![x](https://example.com/x.png) @octocat #12 GH-12 :smile: $x$ www.example.com <img src=x> ~~a~~ a\\")
@example("1. first")
@example("---")
def test_any_text_stays_text(text):
    page = rendered(*pair(f"{text} tea", text, id=text, question=text))
    assert set(re.findall(r"<(\w+)", page)) <= OWN_ELEMENTS
    line = " ".join(text.split())
    assert all(f"{label}: {line}\n" in text_in(page) for label in ("Question", "After (failed)"))
    assert not re.search(r"@\w|#\d|GH-\d|://|www\.|:\w+:|(?<!<span>)\$", page)
