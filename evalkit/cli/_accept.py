"""`evalkit run --accept`: save a run as the baseline, and say what that gives up."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import evalkit as ek

from ..engine.utils.markup import percent, printable
from ..errors import join_limited, plural


def accept(against_old: "ek.Verdict", path: str, limits: dict[str, Any]) -> "ek.Verdict":
    """Save the verdict's run as the baseline, unless it has a fault that no baseline could excuse."""
    from ..engine.analysis._baseline import below_the_best, next_baseline
    from ..engine.analysis._pairs import listed

    run, comparison = against_old.run, against_old.comparison
    verdict = ek.gate(run, run if (run["error"] == "").any() else None, **limits)
    if not verdict:
        verdict = dataclasses.replace(verdict, notes=[])  # the notes would describe this run as the baseline
        print(f"{verdict}\nNot accepted as the baseline.")
        return dataclasses.replace(verdict, comparison=comparison)
    baseline = next_baseline(comparison) if comparison else run
    ek.save_run(baseline, path)
    notes = [*_given_up(comparison), *below_the_best(ek.compare(baseline, run))] if comparison else []
    if not run["ok"].all():
        notes.append(
            "These items fail in the new baseline too, so the gate now expects them to fail at times: "
            f"{listed(run[~run['ok']])}."
        )
    samples = plural(len(run) // run["id"].nunique(), "sample")
    print(printable("\n".join([f"Accepted: saved {path} as the new baseline, with {samples} of each item.", *notes])))
    return dataclasses.replace(against_old, findings=[], mended=[], notes=notes, could_miss=None)


def _given_up(comparison: "ek.Comparison") -> Iterator[str]:
    """Say what the old baseline required that the new one does not."""
    from ..engine.analysis._pairs import item_name

    losses, counts = [], []
    if len(fell := comparison.table[comparison.table["change"] == "regressed"]):
        for item in fell.to_dict("records"):
            was, now = (f"{item[f'passed_{side}']}/{item[f'samples_{side}']}" for side in ("before", "after"))
            counts.append(f"{item_name(item['id'], item['question'])} ({was} to {now})")
        losses.append(f"{plural(len(fell), 'item')} passed less often: {join_limited(counts)}")
    if removed := comparison.removed:
        losses.append(f"{plural(len(removed), 'item')} left the set: {comparison.listed('removed')}")
    if dropped := comparison.old.shared_checks.keys() - comparison.new.shared_checks:
        losses.append(f"These checks no longer run: {join_limited(sorted(dropped))}")
    losses += comparison.worse_scores.values()
    if len(comparison.tested):
        rates = f"{percent(comparison.before)} to {percent(comparison.after)}"
        yield f"Against the baseline that it replaces, the pass rate goes from {rates} on {plural(comparison.n, 'item')}."
    if comparison.edited:
        yield f"Edited, so not compared: {comparison.listed('edited')}."
    yield from (f"Now accepted as normal: {loss}." for loss in losses)
