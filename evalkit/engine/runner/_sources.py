"""`Source`: recorded answers, a function, a `Model` and a conversation, as the one thing that the runner asks."""

import contextlib
import dataclasses
import inspect
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from ..data._answer import as_answer, as_recorded_answer, as_reply
from ..data._as_check import Item, copy_item, name_of, require_arguments
from ..data._images import require_no_unsent_images
from ..data._item import question_text
from ..data._reply import NotRun, Reply
from ..data._row import Row, SetUp
from ..models import is_model
from ..utils import secrets
from ..utils.json_data import to_json
from ._fingerprint import fingerprint
from ._session import RowCosts
from ._suite import Suite

if TYPE_CHECKING:
    import pandas as pd

    from ..models._model import Model

SourceLike: TypeAlias = "Mapping[Any, Any] | pd.Series[Any] | pd.DataFrame | Callable[[Any], Any] | Model"
_NO_COST = (
    "returns neither Reply(cost=...) nor the tokens of a model with a listed price, so max_cost cannot be kept. "
    "Report the cost, or leave max_cost out"
)


@dataclasses.dataclass
class Source:
    """Gives a row its answer, or raises."""

    answer: Callable[[Row, RowCosts], Awaitable[str]]
    set_up: SetUp
    repeats: int
    models: "tuple[Model, ...]" = ()  # each must have its key before any call
    recorded: list[Any] | None = None  # an answer for each row, if nothing is called for them
    variables: Callable[[Item], Item | None] = lambda item: None  # what a Model's prompt takes from an item
    is_conversation: bool = False

    @property
    def is_function(self) -> bool:
        """The cache has no answers of a function, so the history is what it resumes from."""
        return self.set_up.fingerprint is not None


def as_source(given: SourceLike, suite: Suite, repeats: int) -> Source:
    """Refuse now what would fail for an item later."""
    if is_model(given):
        return _model(given, suite, repeats)
    if not callable(given):
        return _recorded(given, suite, repeats)
    require_arguments(given, "item")
    if hasattr(given, "evalkit_sides"):
        return _conversation(given, repeats)
    return _function(given, suite, repeats)


def _recorded(given: Any, suite: Suite, repeats: int) -> Source:
    from ._recorded import recorded_answers, recorded_set_up

    answers, repeats = recorded_answers(given, suite.items, suite.stored_items, repeats)

    async def answer(row: Row, costs: RowCosts) -> str:
        position = suite.index_of[row.item["id"]] * repeats + row.repeat
        return as_recorded_answer(answers[position], row.item["question"])

    return Source(answer, SetUp("recorded", **recorded_set_up(given)), repeats, recorded=answers)


def _model(model: "Model", suite: Suite, repeats: int) -> Source:
    from ._model_calls import ask

    for item, plan in zip(suite.items, suite.plans, strict=True):
        plan.validate_text_only(item)
        require_no_unsent_images(item, model.variables)
        if model.prompt or model.system:
            model.messages(item)

    async def answer(row: Row, costs: RowCosts) -> str:
        reply = await ask(model, model.messages(row.item))
        return as_answer(reply, row.item["question"])

    def variables(item: Item) -> Item:
        return {name: item[name] for name in model.variables if name in item}

    return Source(answer, _set_up(model.label, model), repeats, (model,), variables=variables)


def _function(function: Callable[[Item], Any], suite: Suite, repeats: int) -> Source:
    models = getattr(function, "evalkit_models", ())  # set on an async function that calls `ask`
    argument_from = question_text if _takes_the_question(function) else copy_item

    async def answer(row: Row, costs: RowCosts) -> str:
        if models:
            return as_answer(await _timed(function, row.item), row.item["question"])
        session = costs.session
        if session.options.requests_per_minute:
            await session.pause(session.throttle(costs.run).delay_s())
        reply = await session.ask_app(costs.run, function, [argument_from(row.item)], row.item["question"], costs)
        if reply.cost is None:
            costs.pay(None)
            if session.budget and not suite.judged:
                session.halt(NotRun(f"not run: {costs.run} {_NO_COST}"))
        return as_answer(reply, row.item["question"])

    set_up = _set_up(f"function:{name_of(function)}", function)
    set_up.fingerprint = fingerprint(function)
    return Source(answer, set_up, repeats, tuple(models))


def _takes_the_question(function: Callable[..., Any]) -> bool:
    """Tell whether a function wants the question's text. Given the item, it would put the answer key in its prompt."""
    with contextlib.suppress(ValueError):  # some built-ins have no signature
        first = next(iter(inspect.signature(function).parameters.values()))
        if first.annotation is first.empty:
            return first.name == "question"
        return first.annotation in (str, "str", str | None, "str | None")
    return False


def _conversation(play: Any, repeats: int) -> Source:
    agent, user = play.evalkit_sides

    async def answer(row: Row, costs: RowCosts) -> str:
        reply = await _timed(play, row.item)
        if is_model(agent) and costs.hits and not costs.asked_live:
            reply.cache_age_s = max(hit.cache_age_s or 0 for _, hit in costs.hits)
        # The user's side is part of what evaluating costs, like a judge.
        costs.of_the_user = max(sum(costs.costs) - (reply.cost or 0), 0)
        return as_answer(reply, row.item["question"])

    set_up = _set_up(f"function:{name_of(play)}", agent)
    set_up.fingerprint = fingerprint(agent) + fingerprint(user)
    models = tuple(side for side in (agent, user) if is_model(side))
    return Source(answer, set_up, repeats, models, is_conversation=True)


async def _timed(function: Callable[[Item], Any], item: Item) -> Reply:
    """Call one of the kit's own async functions. The session limits each call that it makes, so it has no timeout."""
    started = time.perf_counter()
    reply = as_reply(await function(copy_item(item)))
    if reply.latency_s is None:
        reply.latency_s = time.perf_counter() - started
    return reply


def _set_up(label: str, app: object) -> SetUp:
    if not is_model(app):
        prompt = getattr(app, "prompt", None)  # lets the compare view show what changed
        return SetUp(label, system=prompt if isinstance(prompt, str) else None)
    set_up = SetUp(label, model=app.label, prompt=app.prompt or "", system=app.system or "")
    set_up.settings = secrets.redact(app.settings_text())
    set_up.price = to_json(dataclasses.asdict(app.price)) if app.price else None
    return set_up
