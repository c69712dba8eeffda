"""The report as one HTML file that needs no network and no kernel."""

import base64
import hashlib
from urllib.parse import quote

import pandas as pd

from ..engine.frame._run import Run, as_run
from ..engine.utils import markup
from ..engine.utils.markup import tag
from ..errors import plural
from ._item_view import ItemView, comparison_heads
from ._run_facts import Findings, name_of, usage

MAX_ITEMS = 5000
MAX_CHARACTERS = 30_000_000  # past this, only regressed items are added
_STYLE = """
:root { color-scheme: light dark; }
body { max-width: 1240px; margin: 24px auto; padding: 0 12px; }
.ek h1 { margin: 0 0 10px; font-size: 20px; }
@media (min-width: 700px) { .ek .ek-bar { position: sticky; top: 0; z-index: 1; padding: 6px 0; background: Canvas; } }
.ek .ek-item { content-visibility: auto; contain-intrinsic-size: auto 160px; }
.ek .ek-item > details > summary { margin-top: 4px; font-size: 12px; opacity: .72; }
"""
_SCRIPT = """
const search = document.querySelector("input"), buttons = [...document.querySelectorAll("button")];
const items = [...document.querySelectorAll(".ek-item")];
const searchable = (text) => text.normalize("NFKC").toLowerCase().replaceAll("’", "'");
const textsOf = (item) => (item.texts ??= [...item.querySelectorAll(".ek-text")].map((part) => searchable(part.textContent)));
let group = "all";
function filter() {
  const words = searchable(search.value).trim();
  const found = (item) => !words || textsOf(item).some((text) => text.includes(words));
  for (const item of items) item.hidden = !(item.dataset.groups.split("|").includes(group) && found(item));
  for (const button of buttons) button.setAttribute("aria-pressed", button.value === group);
  document.querySelector("output").value = `${items.filter((item) => !item.hidden).length.toLocaleString("en")} shown`;
}
for (const button of buttons) button.onclick = () => { group = button.value; filter(); };
search.oninput = filter;
filter();
"""


def html(findings: Findings) -> str:
    verdicts, comparisons, ranking = findings
    body: list[str] = [tag("h1", "Evaluation report"), markup.table(ranking[0], ranking[1:]) if ranking else ""]
    for name, verdict in findings.named():
        body += [tag("h4", name) if name else "", verdict.html(), markup.paragraph(usage(verdict.run), "muted")]
        body.append(_answers_asked_again(verdict.run))
    runs = (
        [comparisons[0].baseline, *(each.candidate for each in comparisons)]
        if comparisons
        else [as_run(verdicts[0].run)]
    )
    names = [name_of(run) for run in runs]
    body.append(comparison_heads(names, comparisons, with_verdict=verdicts[0].comparison is None))
    body += _items(ItemView(names, comparisons or runs[0]))
    title = f"{len(verdicts)} runs compared" if len(verdicts) > 1 else verdicts[0].sentence
    # Everything is escaped already. The policy is a second guard: no script but ours runs, and nothing is fetched.
    script_hash = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'"
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width">{tag("title", title)}'
        f"<style>{markup.stylesheet()}{markup.stylesheet('reports/_item_view.css')}{_STYLE}</style>"
        f"{markup.panel(''.join(body))}<script>{_SCRIPT}</script></html>\n"
    )


def _answers_asked_again(run: pd.DataFrame) -> str:
    """List the answers that belong to no complete pass, and so are in no item's record."""
    answers = Run(run).with_further
    if not len(rows := answers.frame[answers.is_further]):
        return ""
    shown = rows.head(MAX_ITEMS)
    cells = zip(shown["id"], shown["answer"], shown["reason"].where(~shown["ok"], "passed"), strict=True)
    listing = markup.table(["item", "answer", "result"], cells, most=2000)
    return tag("details", tag("summary", f"{plural(len(rows), 'answer')} from asking single items again"), listing)


def _items(view: ItemView) -> list[str]:
    places, groups, items, size = list(range(min(len(view.items), MAX_ITEMS))), view.groups, [], 0
    for place, answers, record in zip(places, view.html(places), view.records(places, as_sent=False), strict=True):
        member_of = [name for name, rows in groups.items() if rows[place]]
        if size > MAX_CHARACTERS and "regressed" not in member_of:
            break
        details = tag("details", tag("summary", "Whole record"), record)
        listed = "|".join(map(quote, member_of))  # a group may be named after a check, which can be any text
        items.append(f'<div class="ek-item" data-groups="{listed}">{answers}{details}</div>')
        size += len(items[-1])
    cut = f"Cut: the first {len(items):,} of {len(view.items):,} items are here. An .xlsx report has them all."
    buttons = "".join(
        f'<button value="{quote(name)}">{markup.escape(name)} {rows.sum():,}</button>' for name, rows in groups.items()
    )
    return [
        markup.banner(cut, "warn") if len(items) < len(view.items) else "",
        f'<div class="ek-bar">{buttons}<input type="search" placeholder="Search" aria-label="Search"><output></output></div>',
        *items,
    ]
