"""`judge`: a check in the quality layer that asks a model."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..engine.data._as_check import Check, Item, Outcome
from ..engine.data._images import images_of, without_images
from ..engine.models._model import Model
from ..engine.text._templates import render, variables_of
from ..engine.utils.json_data import as_data, to_json
from ..engine.utils.validate import closest_name, require_between
from ..errors import EvalkitError, join_limited
from ._parse import Unreadable, read_score
from ._prompt import JudgeModel, JudgePrompt, call_judge, require_judge, settings_of
from ._scale import Scale, require_scale
from ._shown import EVIDENCE, not_shown

Rubric = str | Sequence[str] | None


def judge(
    rubric: Rubric,
    model: JudgeModel,
    *,
    name: str = "judge",
    threshold: float = 0.5,
    scale: Scale = (0, 1),
    sees: str | Sequence[str] = (),
) -> Check:
    """Make a check that passes when the model scores the answer at `threshold` or above.

    `rubric` is text (a template over the item), a list of one-sentence criteria that must each pass, or None for
    each item's own `rubric`. `model` is a `Model`, or a function from prompt text to reply text.

    The model rates on `scale`, and the run has that as a score from 0 to 1. A threshold above 1 is a rating.
    It is shown the question and the answer, and what `sees` names: "sources", "tools", "messages", or any field of
    the item, such as "document".
    """
    names: list[Any] = list(sees) if isinstance(sees, list | tuple) else [sees]
    if not all(isinstance(word, str) for word in names):
        raise EvalkitError(f"sees takes a list of names, such as ['sources', 'document'], not {sees!r}.")
    return _judge(rubric, model, name, threshold, scale, names)


def agrees_with_expected(model: JudgeModel, *, name: str = "agrees", threshold: float = 0.5) -> Check:
    """Make a judge of whether the answer says what the item's `expected` says, in any words."""
    rubric = (
        "The answer gives every fact of `expected` that the question needs, and contradicts none. Wording is free. "
        "Give your reason in the language of the question."
    )
    return _judge(rubric, model, name, threshold, (0, 1), [], fields=("expected",))


def faithful(model: JudgeModel, *, name: str = "faithful", threshold: float = 0.5) -> Check:
    """Make a judge of whether each claim has support in the reply's passages, or else in the item's `context`."""
    rubric = "Every factual claim in the answer is supported by `sources`."
    return judge(rubric, model, name=name, threshold=threshold, sees="sources")


def _judge(
    rubric: Rubric,
    model: JudgeModel,
    name: str,
    threshold: float,
    scale: Scale,
    sees: list[str],
    fields: tuple[str, ...] = (),
) -> Check:
    require_judge(model)
    fields += tuple(word for word in sees if word not in EVIDENCE)
    scale = _as_scale(scale)
    if isinstance(threshold, numbers.Real) and max(1, scale[0]) < threshold <= scale[1]:
        threshold = (threshold - scale[0]) / (scale[1] - scale[0])
    require_between(0, 1, threshold=threshold)
    templates = None if rubric is None else _criteria(rubric)
    grader = _Grader(model, name, templates, threshold, scale, sees, fields)
    options = f"{scale}{sees}" if sees or scale != (0, 1) else ""
    reads = [] if templates else ["rubric"]
    for template in templates or ():
        require_scale(template, scale)
        reads += variables_of(template)
    applies = None if templates else lambda item: "rubric" in item
    return Check(
        grader.grade,
        name,
        "quality",
        settings=f"{templates}{threshold}{settings_of(model)}{options}",
        applies=applies,
        validate=grader.validate,
        validate_text_only=grader.validate_text_only,
        reads=(*reads, *fields),
        better="higher",
        despite_content="sources" in sees,  # a model invents most where retrieval missed
        models=(model,) * len(templates or [""]) if isinstance(model, Model) else (),
    )


@dataclass(frozen=True)
class _Grader:
    """A judge's checked settings, and the functions of its `Check`."""

    model: JudgeModel
    name: str
    templates: list[str] | None  # one for each criterion, or None to use each item's own rubric
    threshold: float
    scale: Scale
    sees: list[str]
    fields: tuple[str, ...]  # the item's fields that the model is shown

    async def grade(self, answer: str, item: Item) -> Outcome:
        in_rubric = [field for template in self._templates_for(item) for field in variables_of(template)]
        form = _scoring(self.scale, not_shown(item, [*self.sees, *self.fields, *in_rubric]))
        images, data = images_of(item), self._shown(answer, item)
        criteria, parts = self._criteria_for(answer, item), []
        for criterion in criteria:  # one call each, so that one criterion's verdict cannot affect the next
            try:
                prompt = form.prompt(criterion, data)
                score, reason = await call_judge(
                    self.model, form, prompt, lambda reply: read_score(reply, answer, self.scale), images
                )
                parts.append(Outcome(score >= self.threshold, score=score, reason=reason))
            except Unreadable as error:
                parts.append(Outcome(error=str(error), reason=error.raw))
        return parts[0] if len(parts) == 1 else _together(criteria, parts)

    def validate(self, item: Item) -> None:
        for criterion in self._criteria_for("", item):
            require_scale(criterion, self.scale)
        if lacking := [field for field in self.fields if field not in item]:
            meant = closest_name(lacking[0], [*item, *EVIDENCE], 0.8) if lacking[0] in self.sees else None
            advice = f"Did you mean {meant!r}?" if meant else f"Add it. The item has {join_limited(item)}."
            raise EvalkitError(f"{self.name} needs the item's {lacking[0]!r}. {advice}")

    def validate_text_only(self, item: Item) -> None:
        for word in (EVIDENCE.keys() & self.sees) - {"tools"}:
            try:
                EVIDENCE[word][1]("", item)
            except EvalkitError as error:
                raise EvalkitError(f"Item {item['id']!r}: {self.name} cannot judge it, as {error}") from None

    def _templates_for(self, item: Item) -> list[str]:
        return self.templates or _criteria(item["rubric"])

    def _criteria_for(self, answer: str, item: Item) -> list[str]:
        values = {key: dict.get(item, key) for key in item}  # past the watch, or every field would count as read
        values["answer"] = to_json(answer)
        if "question" in item:
            values["question"] = without_images(item["question"])
        return [render(template, values) for template in self._templates_for(item)]

    def _shown(self, answer: str, item: Item) -> dict[str, Any]:
        """Collect the data that the model is shown beside the rubric."""
        data = {"question": without_images(item.get("question", ""))}
        data |= {"item_answer" if field == "answer" else field: as_data(item[field]) for field in self.fields}
        data |= {word: EVIDENCE[word][1](answer, item) for word in self.sees if word in EVIDENCE}
        return data | {"answer": answer}


def _as_scale(scale: Any) -> Scale:
    ends = tuple(scale) if isinstance(scale, list | tuple) else ()
    if len(ends) != 2 or not all(isinstance(end, numbers.Real) for end in ends) or not ends[0] < ends[1]:
        raise EvalkitError(f"scale is the worst and the best rating, such as (1, 5), not {scale!r}.")
    return ends[0], ends[1]


def _scoring(scale: Scale, hidden: list[str]) -> JudgePrompt:
    task = "You are grading an assistant's answer against the rubric."
    if hidden:
        task += f" You are not shown any {', nor any '.join(hidden)}."
    values = (
        f"a number from {scale[0]:g} (does not meet the rubric) to {scale[1]:g} (fully meets it), "
        "or null only if the rubric is about something that you are not shown"
    )
    return JudgePrompt(task, "score", values, {"type": ["number", "null"]})


def _criteria(rubric: object) -> list[str]:
    criteria: list[Any] = list(rubric) if isinstance(rubric, list | tuple) else [rubric]
    if not criteria or not all(isinstance(criterion, str) and criterion.strip() for criterion in criteria):
        raise EvalkitError(f"A rubric is text or a list of sentences, not {rubric!r}.")
    return criteria


def _together(criteria: list[str], parts: list[Outcome]) -> Outcome:
    """Join the criteria's verdicts. The score is the lowest, so it reaches the threshold when each of them does."""
    numbered = {f"part{number}": part for number, part in enumerate(parts, 1)}
    if (broken := next((part for part in parts if part.error), None)) is not None:
        return Outcome(error=broken.error, reason=broken.reason, parts=numbered)
    failed = [f"[{criterion}] {part.reason}" for criterion, part in zip(criteria, parts, strict=True) if not part.ok]
    reason = " ".join(failed or [part.reason for part in parts])
    return Outcome(not failed, score=min(part.score or 0 for part in parts), reason=reason, parts=numbered)
