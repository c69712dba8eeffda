"""Put a `Comparison` into words, for a terminal and for a notebook."""

from typing import TYPE_CHECKING, Any

from ...errors import join_limited, plural, shorten
from ..utils import markup
from ..utils.markup import percent, signed

if TYPE_CHECKING:
    from ._comparison import Comparison

TONES = {"better": "good", "worse": "bad", "improved": "good", "regressed": "bad", "errored": "bad"}
RESOLUTION = 0.02  # the size of change that `more_items` aims to detect when the observed difference is zero
_USAGE_TILES: dict[str, tuple[str, Any]] = {
    "cost": ("cost per answer", markup.dollars),
    "latency_s": ("latency", "{:,.2f} s".format),
}
_ROWS_SHOWN = 10


def sentence(comparison: "Comparison") -> str:
    worse = list(comparison.worse_scores.values())
    if comparison.tested.empty and not worse:
        no_verdict = comparison.table[comparison.table["change"] == "ungraded"]
        if comparison.n:
            return "Unclear: the baseline ended in an error on every item."
        if no_verdict.empty:
            return "Unclear: the runs have no item in common."
        differing = (no_verdict["answer_before"] != no_verdict["answer_after"]).sum()
        return f"Ungraded: {differing:,} of {plural(len(no_verdict), 'answer')} differ, and nothing checks them yet."
    parts = [join_limited(worse, 4), "" if comparison.tested.empty else _rate_in_words(comparison)]
    opening = comparison.verdict.capitalize()
    if comparison.is_worse_on_these_items:
        opening = "Worse on these items, and not yet known for other questions"
    return f"{opening}: {'; '.join(filter(None, parts))}."


def _rate_in_words(comparison: "Comparison") -> str:
    low, high = (signed(100 * bound) for bound in comparison.interval)
    counted = plural(comparison.n, "item")
    if len(comparison.tested) < comparison.n:
        counted = f"the {len(comparison.tested):,} of {counted} that the baseline answered"
    if comparison.samples.clusters is not None:
        counted += f" in {plural(comparison.test.n, 'cluster')}"
    said = (
        f"the pass rate went from {percent(comparison.before)} to {percent(comparison.after)} "
        f"on {counted} ({signed(100 * comparison.difference)} points, 95% interval {low} to {high})"
    )
    if errors := int(comparison.tested["errors_after"].sum()):
        said += f", counting {plural(errors, 'error')} as not passed"
    if comparison.more_items:
        aim = (
            f"show whether the change {'holds for others' if comparison.is_worse_on_these_items else 'is real'}"
            if abs(comparison.difference) > 1e-9
            else f"show a change of {100 * RESOLUTION:.0f} points"
        )
        said += f"; about {plural(int(float(f'{comparison.more_items:.2g}')), 'more item')} would {aim}"
    return said


def as_text(comparison: "Comparison") -> str:
    moved = [name for name in ("regressed", "errored", "improved") if comparison.counts[name]]
    lines = [f"{comparison.counts[name]:,} {name}: {comparison.listed(name)}" for name in moved]
    return markup.printable("\n".join([comparison.sentence, *lines, *comparison.notes]))


def tiles(comparison: "Comparison") -> list[tuple[str, str, str, str]]:
    rates = f"{percent(comparison.before)} → {percent(comparison.after)}"
    found = (
        [("pass rate", f"{signed(100 * comparison.difference)} pts", rates, comparison.rate_verdict)]
        if comparison.test.n
        else []
    )
    for name, row in comparison.scores.iterrows():
        label, show = _USAGE_TILES.get(comparison.usage.get(str(name), ""), (str(name), "{:,.2f}".format))
        counted = f", {row['n']:,} of {len(comparison.table):,} scored" if row["n"] < len(comparison.table) else ""
        if row["is_pass_rate"]:
            label, show = f"passes {label}", percent
        size = f"{100 * abs(row['difference']):.1f} pts" if row["is_pass_rate"] else show(abs(row["difference"]))
        sign = "−" if row["difference"] < 0 and size.strip("$0. pts") else "+"  # what rounds to 0 is no fall
        span = f"{show(row['before'])} → {show(row['after'])}{counted}"
        found.append((label, sign + size, span, row["verdict"]))
    return [(label, delta, span, TONES.get(verdict, "flat")) for label, delta, span, verdict in found]


def headline(comparison: "Comparison", *, with_verdict: bool) -> str:
    tone = "bad" if comparison.is_worse_on_these_items else TONES.get(comparison.verdict, "flat")
    banner = markup.banner(comparison.sentence, tone, *comparison.notes) if with_verdict else ""
    return banner + markup.tag("div", markup.tiles(tiles(comparison)), kind="ek-deltas")


def as_html(comparison: "Comparison") -> str:
    table = comparison.table
    same = (table["change"] == "ungraded") & (table["answer_before"] == table["answer_after"])
    moved = table[table["change"].isin(["regressed", "errored", "improved", "ungraded"]) & ~same]
    rows = list(map(_table_row, moved.head(_ROWS_SHOWN).to_dict("records")))
    listing = markup.table(["item", "before", "after"], rows) if rows else ""
    rest = f"{len(moved) - len(rows):,} more in .table; long text is cut." if len(moved) > len(rows) else ""
    return headline(comparison, with_verdict=True) + listing + markup.paragraph(rest, "muted")


def _table_row(item: dict[Any, Any]) -> tuple[str, str, str]:
    question, before, after, why = (
        shorten(str(item[name]), 300) for name in ("question", "answer_before", "answer_after", "reason")
    )
    change = markup.tag("b", item["change"], kind=TONES.get(item["change"], "flat"))
    name = markup.tag("div", markup.tag("b", shorten(str(item["id"]), 40)), " ", change)
    return (
        markup.tag("div", name, question),
        before,
        markup.tag("div", after, markup.tag("div", markup.tag("i", why), kind="muted")),
    )
