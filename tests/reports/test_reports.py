import html as entities
import json
import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook
from support import need
from support.lab import CHROMIUM, chromium
from support.runs import eval_set, run_of

import evalkit as ek
from evalkit.engine.analysis._pairs import CHANGES
from evalkit.reports._text import diff

HOSTILE = '=1+1 </script><script>document.title="x"</script><img src=x onerror=alert(1)>'
HOSTILE += " **b** [l](u) a|b \\| `c` $x$ @octocat \x1b[0m\x00"


def hostile_runs(text=HOSTILE):
    items = [
        {"id": text, "question": text, "expected": text, "must": "tea", "topic": text},
        {"id": "b", "question": "?", "must": "x"},
    ]
    checks = [
        ek.as_check(
            lambda answer, item: ek.Outcome("tea" in answer or answer == "x", score=0.5, reason=text), name=text
        )
    ]
    return [
        ek.run_eval({text: answer, "b": "x"}, items, checks=checks).assign(run=f"{text}{answer[:1]}")
        for answer in (f"tea {text}", f" {text}")
    ]


def elements(html):
    found = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda name, attributes: found.update([name, *(key for key, _ in attributes)])
    parser.feed(html)
    return found


def long_runs():
    words = " ".join(f"word{number}" for number in range(1000))
    old = {"i0": f"{words} We refund tea. {words}", "i1": "tea ＡＢＣ－１２３", "i2": "tea, I don’t know"}
    return [ek.run_eval(answers, eval_set(3)) for answers in (old, old | {"i0": f"{words} We refund it. {words}"})]


def sheets_of(path):
    book = CalamineWorkbook.from_path(path)
    return {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}


def text_in(html):
    return entities.unescape(re.sub("<[^>]*>", "", re.sub("(?s)<(style|script)>.*?</\\1>", "", html)))


def every_report(*runs):
    """The text of each kind of report, by suffix."""
    texts = {kind: ek.report(*runs, path=f"r.{kind}").read_text("utf-8") for kind in ("html", "md", "xml")}
    return texts | {"xlsx": str(sheets_of(ek.report(*runs, path="r.xlsx")))}


def test_hostile_text_stays_text_in_the_widget_and_displays():
    old, new = hostile_runs()
    view = ek.widgets.compare(old, new)
    view.on_toggle(0)
    for html in (
        view.head["top"] + "".join(view.body["items"]),
        ek.compare(old, new)._repr_html_(),
        ek.gate(new, old)._repr_html_(),
    ):
        assert not elements(html) & {"script", "img", "onerror"}
        assert "&lt;img" in html
        assert not re.search(r"\$x\$|[\x00\x1b]", re.sub(r'title="[^"]*"', "", html))
    assert "\x1b" not in str(ek.gate(new, old)) + str(ek.compare(old, new))
    assert "<img" not in json.dumps(ek.plots.deltas(ek.compare(old, new), "topic").layout.yaxis.ticktext)


# Of the attributes that junit-10.xsd in Jenkins' xUnit plugin allows, those that a report could have a use for.
JENKINS_ATTRIBUTES = {
    "testsuites": {"name", "time", "tests", "failures", "errors"},
    "testsuite": {"name", "time", "tests", "failures", "errors", "skipped"},
    "testcase": {"name", "time", "classname", "group"},
    **{outcome: {"type", "message"} for outcome in ("failure", "error", "skipped")},
}


def test_junit_is_red_exactly_when_the_gate_blocks():
    def counts(run, baseline, **limits):
        root = ElementTree.parse(ek.report(run, baseline, path="r.xml", **limits)).getroot()
        assert all(set(element.attrib) <= JENKINS_ATTRIBUTES[element.tag] for element in root.iter())
        assert root.attrib.items() <= root[0].attrib.items()
        return [int(root[0].get(name)) for name in ("tests", "failures", "errors", "skipped")]

    assert counts(run_of("pffe"), run_of("pfppp")) == [6, 2, 1, 2]  # the missing item fails the gate's own case
    assert counts(run_of("pf"), run_of("pf")) == [2, 0, 0, 1]
    assert counts(run_of("p"), None, max_mean_cost=1) == [2, 1, 0, 0]
    assert counts(*hostile_runs()[::-1]) == [2, 1, 0, 0]


def test_an_item_that_fell_only_by_an_error_is_not_called_regressed():
    old, new = run_of("pppf", "pppp", "pppp"), run_of("eeep", "ppef", "pfee")
    assert dict(ek.compare(old, new).table[["id", "change"]].values) == {
        "i0": "errored",
        "i1": "regressed",
        "i2": "errored",
        "i3": "regressed",
    }
    reports = every_report(run_of("ppe"), run_of("ppp"))
    assert "Items: 1 errored, 2 unchanged." in reports["md"]
    assert "retries" in reports["md"]
    assert "regressed" not in reports["md"] + reports["xml"] + str(ek.compare(run_of("ppp"), run_of("ppe")))
    assert "retries" in ElementTree.fromstring(reports["xml"]).find(".//testcase[@name='i2']/error").text


def test_the_workbook_keeps_text_as_text():
    old, new = hostile_runs()
    header, first, _ = (
        CalamineWorkbook.from_path(ek.report(new, old, path="r.xlsx"))
        .get_sheet_by_name("Items", load_merged_cells=False)
        .to_python()
    )
    row = dict(zip(header, first, strict=True))
    assert row["status"] == "regressed"
    assert row["question"].startswith("=1+1 </script>")
    assert row["baseline pass rate"] == 1


def test_huge_answers_are_folded_in_the_list_and_whole_in_the_record():
    items = [{"id": k, "question": "?", "must": "yes"} for k in range(25)]
    old, new = (ek.run_eval(dict.fromkeys(range(25), "<word> " * 71_500 + end), items) for end in ("yes", "no"))
    view = ek.widgets.compare(old, new)
    assert len(json.dumps([view.get_state(), view._repr_mimebundle_()])) < 200_000
    assert "500,300 characters, in the record" in view.body["items"][0]
    assert "<del>yes</del>" in view.body["items"][0]
    view.on_toggle(0)
    assert view.body["items"][0].count("&lt;word&gt;") > 2 * 71_500
    assert len(ek.report(new, old, path="r.md").read_text("utf-8")) < 65_536


def test_markdown_has_the_verdict_deltas_and_usage():
    old, new = (
        ek.run_eval(
            {"a": ek.Reply(text, input_tokens=7, output_tokens=3, cost=0.02)},
            [{"id": "a", "question": "?", "must": "tea"}],
        )
        for text in ("tea", "no")
    )
    text = ek.report(new, old, path="out/r.md").read_text("utf-8")
    assert all(part in text for part in ("Blocked", "−100.0 pts", "Before", "7 tokens in and 3 out", "0.0200"))
    with pytest.raises(ek.EvalkitError, match=r"\.html"):
        ek.report(new, path="r.pdf")


@pytest.mark.parametrize("suffix", ["html", "md", "xml", "xlsx"])
def test_every_report_takes_no_baseline_and_an_empty_run(suffix):
    for run in (run_of("pfe"), run_of("p")[:0]):
        assert ek.report(run, path=f"r.{suffix}").stat().st_size > 20


def test_pass_rates_are_drawn_by_run_and_slice():
    figure = ek.plots.pass_rates(pd.concat([run_of("pppf").assign(run="a"), run_of("fpff").assign(run="b")]), by="half")
    assert {trace.name: sorted(trace.x) for trace in figure.data} == {"a": [0.5, 1], "b": [0, 0.5]}


@pytest.mark.browser
def test_the_html_report_filters_offline():
    need(CHROMIUM, "Chromium")
    old, new = hostile_runs()
    with chromium() as browser:
        page, events = browser.new_page(offline=True), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(url := Path(ek.report(new, old, path="r.html")).resolve().as_uri())
        rows = page.locator(".ek-item:visible")
        expect(rows).to_have_count(2)
        page.get_by_role("button", name="regressed").click()
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("<img src=x onerror=alert(1)> **b**")
        page.get_by_label("Search").fill("nowhere")
        expect(rows).to_have_count(0)
        assert page.title().startswith("Blocked")
        assert events == [url]

        old, new = long_runs()
        view = ek.widgets.compare(old, new)
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(Path(ek.report(new, old, path="long.html")).resolve().as_uri())
        searches = {"ABC-123": 1, "ｒｅｆｕｎｄ": 1, "word50 word51 word52": 1, "word700": 1, "don't": 1, "baseline": 0}
        for words, count in searches.items():
            page.get_by_label("Search").fill(words)
            view.on_set(search=words)
            expect(rows).to_have_count(count)
            assert len(view.filtered) == count
        page.get_by_label("Search").fill("")
        above, below = (rows.first.locator(".ek-sides > div").nth(side).bounding_box() for side in (0, 1))
        assert above["width"] > 330
        assert below["y"] > above["y"]
        assert "word700" not in rows.first.inner_text()
        rows.first.locator(".ek-sides summary").first.click()
        assert "word700" in rows.first.inner_text()


def review(path, **typed):
    """Type into every row of a workbook report, and save it as another program would."""
    sheets = sheets_of(path)
    with xlsxwriter.Workbook(path) as book:
        sheet, (header, *rows) = book.add_worksheet("Items"), sheets["Items"]
        sheet.write_row(0, 0, header)
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 0, [typed.get(name, cell) for name, cell in zip(header, row, strict=True)])


def test_a_reviewed_workbook_comes_back_as_labels():
    answers = {"i0": "tea " + "long " * 3400, "i1": "coffee\x07", "i2": " tea\r\n", "i3": ek.Reply("")}
    run = ek.run_eval(answers, eval_set(4))
    review(ek.report(run, path="r.xlsx"), label="Pass", tags="curt, slow", reviewer="aya")
    labels = ek.load_labels("r.xlsx")
    calibration = ek.calibrate(run, labels, check=None)
    assert (len(calibration.table), calibration.agreement) == (4, 0.5)
    assert labels[["reviewer", "tags"]].to_numpy().tolist() == [["aya", ["curt", "slow"]]] * 4


def test_writing_a_report_again_keeps_the_labels_typed_into_it():
    for _ in range(2):
        ek.report(run_of("pf"), path="r.xlsx")
    assert [path.name for path in Path().glob("r.*")] == ["r.xlsx"]
    review("r.xlsx", label="fail")
    with pytest.warns(Warning, match="r.bak.xlsx"):
        ek.report(run_of("pp"), path="r.xlsx")
    assert ek.load_labels("r.bak.xlsx").label.tolist() == [False, False]


def test_a_report_of_a_comparison_keeps_its_directions():
    items = [{"id": k, "question": "?", "must": "tea"} for k in range(30)]
    old, new = (
        ek.run_eval(dict.fromkeys(range(30), text), items, checks=["emoji_count"]) for text in ("tea", "tea 🍵")
    )
    said = ek.report(ek.compare(old, new, directions={"emoji_count": "lower"}), path="r.md").read_text("utf-8")
    assert "🔴 worse" in next(line for line in said.splitlines() if "emoji" in line and "|" in line)


def test_stored_html_reads_well_with_no_style():
    html = ek.compare(run_of("pppp"), run_of("pppf"))._repr_html_()
    assert "pass rate: −25.0 pts (100.0% → 75.0%)" in text_in(html)
    assert {"blockquote", "li", "td"} <= elements(html)


@st.composite
def two_runs(draw):
    """Runs of unlike sizes and repeats, in which some items are edited and some have no check."""
    runs = []
    for _ in range(2):
        size, repeats = draw(st.integers(3, 7)), draw(st.integers(1, 3))
        items = eval_set(size)
        if draw(st.booleans()):
            items[0]["question"] = "edited"
        run = run_of(*(draw(st.text("pppfse", min_size=size, max_size=size)) for _ in range(repeats)), items=items)
        if draw(st.booleans()):
            run.loc[(run.id == "i1") & (run.error == ""), ["format", "safety", "content", "quality"]] = ""
        runs.append(run)
    return runs


@settings(max_examples=20)
@given(two_runs())
def test_compare_the_widget_and_every_report_agree_on_classes_and_counts(runs):
    old, new = runs
    assume((old.error == "").any())
    table = ek.compare(old, new).table
    classes, counts = dict(zip(table.id, table.change, strict=True)), Counter(table.change)

    def shown(html):
        return dict(re.findall(r'<b><span class="ek-text">(i\d)</span></b><span class="ek-chip \w+">(\w+)', html))

    def counted(pairs):
        return {name: int(count) for name, count in pairs if name in CHANGES and int(count)}

    view, reports = ek.widgets.compare(old, new), every_report(new, old)
    assert shown("".join(view.body["items"])) == classes
    assert counted(zip(view.head["show"], view.head["counts"], strict=True)) == counts
    for change in counts:
        view.on_set(show=change)
        members = {key for key in classes if classes[key] == change}
        assert set(view.filtered.id) == members
        assert set(re.findall(rf'data-groups="[^"]*\b{change}\b.*?>(i\d)<', reports["html"])) == members
    assert shown(reports["html"]) == classes
    assert counted(re.findall(r'<button value="(\w+)">\w+ (\d+)', reports["html"])) == counts
    tally = re.search("Items: .*", reports["md"])[0]
    assert counted(pair[::-1] for pair in re.findall(r"(\d+) (\w+)", tally)) == counts
    listed = set(re.findall(r"^#### (i\d)", reports["md"], re.M))
    assert {key for key in classes if classes[key] == "regressed"} <= listed <= set(classes)
    root = ElementTree.fromstring(reports["xml"])
    assert (root.get("failures") == root.get("errors") == "0") == ek.gate(new, old).passed
    cases = root.iter("testcase")
    assert {case.get("name"): case.get("group") for case in cases if case.get("name") != "gate"} == classes
    assert {row[0]: row[1] for row in sheets_of("r.xlsx")["Items"][1:]} == classes


@given(
    *[st.lists(st.sampled_from(["tea ", "cup", " ", "は", "送料", ".\n", "<b>", "x" * 300]), max_size=20).map("".join)]
    * 2
)
def test_a_diff_holds_both_texts_whole(before, after):
    assert tuple(map(text_in, diff(before, after))) == (before, after)


def test_a_change_deep_in_a_long_answer_is_the_only_thing_marked():
    old, new = long_runs()
    new.loc[0, "answer"] = "Well now, " + new.answer[0]
    html = ek.report(new, old, path="r.html").read_text("utf-8")
    assert re.findall("<(?:del|ins)>(.*?)</", html) == ["tea", "Well now, ", "it"]
    assert old.answer[0] in text_in(html)


def test_a_page_past_its_size_still_has_every_regressed_item(monkeypatch):
    monkeypatch.setattr("evalkit.reports._html.MAX_CHARACTERS", 10)
    html = ek.report(run_of("pfpff"), run_of("ppppp"), path="r.html").read_text("utf-8")
    assert html.count('data-groups="all|regressed') == 3
    assert "the first 3 of 5 items" in html


@pytest.mark.parametrize("padding", [0, 60, 100, 137])
def test_a_comment_and_a_ci_log_never_print_personal_data(padding):
    text = "x" * padding + " card 4111 1111 1111 1111, mail jo@example.com, or 5555 **5555** 5555 4444"
    quoting = ek.as_check(lambda answer, item: ek.Outcome(False, reason=answer), name="quoting", layer="safety")
    run = ek.run_eval({"a": text}, [{"id": "a", "question": text}], checks=[quoting, "no_personal_data"])
    for kind in ("md", "xml"):
        said = ek.report(run, path=f"r.{kind}").read_text("utf-8")
        assert padding or "[card]" in said.replace("\\", "")
        assert not re.search("4111|jo@|5555", said)


def test_no_known_key_reaches_a_report_or_a_widget(monkeypatch):
    key = "made-up-Zq81Zq81Zq81-Xv72Xv72Xv72"
    old, new = (
        ek.run_eval({"a": ek.Reply(text, tools=[{"name": "get", "arguments": {"key": key}}], sources=[key])}, items)
        for text in (f"tea {key[:-1]}", f"{'word ' * 22}{key}")
        for items in [[{"id": "a", "question": f"Is it {key}?", "must": "tea", "vault": key}]]
    )
    old["answer"], new["system"], new["settings"] = f"tea {key}", f"Use {key}", json.dumps({"extra": key})
    monkeypatch.setenv("VAULT_TOKEN", key)
    view = ek.widgets.compare(old, new)
    view.on_toggle(0)
    widgets = [view.get_state(), view._repr_mimebundle_(), ek.widgets.label(new).get_state()]
    for text in (*every_report(new, old).values(), *map(str, widgets)):
        assert "hidden:" in text or "[hid" in text
        assert not re.search("Zq81|Xv72", text)


def test_with_no_check_the_differences_are_ungraded_and_nothing_passes():
    items = [{"id": key, "question": "?"} for key in "ab"]
    old, new = (ek.run_eval({"a": "Same.", "b": text}, items, allow_ungraded=True) for text in ("Yes.", "No."))
    view = ek.widgets.compare(old, new)
    assert dict(zip(view.head["show"], view.head["counts"], strict=True)) == {"all": 2, "ungraded": 2, "different": 1}
    assert "<ins>No</ins>" in view.body["items"][0]
    assert "<ins>No</ins>" in every_report(pd.concat([old.assign(run="old"), new]))["html"]
    for runs in ((new, old), (new,)):
        reports = every_report(*runs)
        for text in reports.values():
            assert "ungraded" in text
            assert not re.search("Passed|✓ pass|'passed'", text)
        assert ElementTree.fromstring(reports["xml"]).get("failures") == "2"
        assert sheets_of("r.xlsx")["Items"][1][sheets_of("r.xlsx")["Items"][0].index("pass rate")] == ""


def test_one_renderer_shows_turns_calls_passages_and_reasoning_in_all_three_places():
    call = {"id": "c", "type": "function", "function": {"name": "find_order", "arguments": '{"order": "A-7"}'}}
    messages = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "left <Kobe>"},
        {"role": "assistant", "content": "Your tea is on its way."},
    ]
    reply = ek.Reply(messages=messages, sources={"z": "Ships daily.", "b": "No refunds."}, reasoning="Look it up.")
    run = ek.run_eval({"a": reply}, [{"id": "a", "question": "Where is it?", "must": "tea"}])
    view = ek.widgets.compare(run, run)
    view.on_toggle(0)
    page = ek.report(run, path="r.html").read_text("utf-8")
    for html in (view.body["items"][0], ek.widgets.label(run).view["card"], page):
        text = text_in(html[html.rindex('<div class="ek-transcript">') :])
        parts = ["Where is it?", "z Ships daily.", "b No refunds.", "Look it up.", 'find_order {"order": "A-7"}']
        parts += ["→ left <Kobe>", "Your tea is on its way."]
        assert re.findall("|".join(map(re.escape, parts)), text) == parts


def test_a_matrix_is_ranked_and_each_run_is_gated():
    runs = {"weak": "f" * 12, "strong": "p" * 12, "close": "p" * 11 + "f"}
    matrix = pd.concat([run_of(letters).assign(run=name) for name, letters in runs.items()])
    reports = every_report(matrix)
    ranks = [[row[0], row[-1]] for row in sheets_of("r.xlsx")["Ranking"][1:]]
    assert ranks == [["strong", "1 to 2"], ["close", "1 to 2"], ["weak", "3"]]
    assert len(sheets_of("r.xlsx")["Items"]) == 1 + 36
    assert re.findall(r"### (.) (\w+):", reports["md"]) == [("❌", "weak"), ("✅", "strong"), ("❌", "close")]
    suites = ElementTree.fromstring(reports["xml"])
    assert {suite.get("name"): suite.get("failures") for suite in suites} == {"weak": "12", "strong": "0", "close": "1"}
    assert all(part in reports["html"] for part in ("1 to 2", "strong: improved", "close: unchanged"))
    assert "close: regressed" in every_report(matrix, run_of("p" * 12))["html"]


def test_metrics_and_score_floors_reach_the_report_and_the_widget():
    old, new, metrics = run_of("pp", "pp"), run_of("pp", "pf"), {"twice": ek.metrics.pass_all(2)}
    said = ek.report(new, old, path="r.md", metrics=metrics, min_score={"twice": 0.9}).read_text("utf-8")
    assert re.search(r"- .*twice.*0\.9", said)
    view = ek.widgets.compare(old, new, metrics=metrics)
    assert "twice" in view.head["top"]
    assert view.head["sort"] == ["id", "latency_s: fell most", "latency_s: rose most"]


def test_a_mistyped_or_needless_option_is_refused():
    with pytest.raises(TypeError, match="report"):
        ek.report(run_of("p"), path="r.md", min_pas=1)
    with pytest.raises(ek.EvalkitError, match="already has"):
        ek.report(ek.gate(run_of("p")), path="r.md", min_pass=1)
