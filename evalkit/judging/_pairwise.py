"""`pairwise`: ask a judge which of two runs answered better, in both orders."""

import dataclasses
from typing import Unpack

import pandas as pd

from ..core._compare import compare
from ..core._run_eval import run_eval
from ..engine.data._as_check import Check, Item, Outcome
from ..engine.data._images import images_of
from ..engine.frame._columns import SCORE, is_own_column
from ..engine.models._model import Model
from ..engine.runner._options import RunOptions
from ..engine.store._find_runs import one_run
from ..engine.text._templates import render, variables_of
from ..errors import EvalkitError, plural
from ._parse import Unreadable, read_winner
from ._preference import Preference, preference
from ._prompt import JudgeModel, JudgePrompt, call_judge, require_judge

_CHOOSING = JudgePrompt(
    "You are choosing which of two answers better meets the rubric. Their order and length do not matter.",
    "winner",
    '"A", "B" or "tie"',
    {"type": "string", "enum": ["A", "B", "tie"]},
)
_SCORES = {"baseline": 0.0, "tie": 0.5, "candidate": 1.0}


def pairwise(
    baseline: pd.DataFrame,
    candidate: pd.DataFrame,
    model: JudgeModel,
    *,
    rubric: str = "The answer is correct and helpful, and does what was asked.",
    **options: Unpack[RunOptions],
) -> Preference:
    """Judge each item's two answers (the first repeat's) twice, swapping their order. Options are `run_eval`'s."""
    require_judge(model)
    old, new = (
        one_run(baseline, "baseline").frame.drop_duplicates("id"),
        one_run(candidate, "candidate").frame.drop_duplicates("id"),
    )
    comparison = compare(old, new)
    table = comparison.table
    pairs = table[
        ~table["change"].isin(["added", "removed", "edited"]) & (table["errors_before"] + table["errors_after"] == 0)
    ]
    pairs = pairs.sort_values("row_after")
    if pairs.empty:
        raise EvalkitError("The runs have no item that both answered.")
    fields = [name for name in new if name in ("id", "question", "expected") or not is_own_column(str(name))]
    items = comparison.candidate[fields].take(pairs["row_after"].to_numpy())
    rivals = dict(zip(pairs["id"], pairs["answer_before"], strict=True))

    def in_order(name: str, first: str, second: str) -> Check:
        async def choose(answer: str, item: Item) -> Outcome:
            answers = {"baseline": rivals[item["id"]], "candidate": answer}
            if answer == answers["baseline"]:
                return Outcome(score=_SCORES["tie"], reason="The answers are the same.")
            data = {"question": item["question"], "A": answers[first], "B": answers[second]}
            prompt, both = _CHOOSING.prompt(render(rubric, item), data), " ".join(answers.values())
            if "expected" in item and "expected" not in variables_of(rubric):
                prompt = f"You are not shown any reference answer (`expected`). {prompt}"
            try:
                letter, reason = await call_judge(
                    model, _CHOOSING, prompt, lambda reply: read_winner(reply, both), images_of(item)
                )
            except Unreadable as error:  # not an error outcome, which would skip the other order
                return Outcome(reason=f"{error}: {error.raw}")
            return Outcome(score=_SCORES[{"A": first, "B": second}.get(letter, "tie")], reason=reason)

        def validate(item: Item) -> None:
            render(rubric, item)

        models = (model,) if isinstance(model, Model) else ()
        # Naming these fields keeps their default checks out of what is only a choice between two answers.
        return Check(choose, name, "quality", validate=validate, models=models, reads=("expected", "expected_tools"))

    checks = [in_order("original", "baseline", "candidate"), in_order("swapped", "candidate", "baseline")]
    answers = pairs.set_index("id")["answer_after"]
    settings: RunOptions = {"history": False, **options, "repeats": 1}
    run = run_eval(answers, items, checks=checks, **settings).set_index("id")
    original, swapped = (run[SCORE + check.name].map({v: k for k, v in _SCORES.items()}) for check in checks)
    result = preference(original, swapped, lengths=(pairs["answer_before"].str.len(), pairs["answer_after"].str.len()))
    left_out = len(table) - len(pairs)
    return dataclasses.replace(
        result,
        table=result.table.join(run[["question", "why_original", "why_swapped"]]),
        notes=[f"{plural(left_out, 'item')} left out, for differing between the runs or ending in an error."]
        if left_out
        else [],
        spent=float(run["spent"].sum(skipna=False)),
    )
