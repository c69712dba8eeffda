"""`draft`: have a model write an eval set from documents, and keep only the items that check out."""

import asyncio
import contextlib
import functools
import itertools
import math
import re
import unicodedata
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..engine.data._as_check import Item
from ..engine.data._item import as_typed, made_id
from ..engine.models._model import Model
from ..engine.models._require_askable import require_askable
from ..engine.runner._options import Options
from ..engine.runner._progress import Progress
from ..engine.runner._session import Session
from ..engine.store._sqlite import Store
from ..engine.text._fold import fold
from ..engine.text._phrases import banned_in, contains
from ..engine.utils.concurrency import run_sync
from ..engine.utils.markup import dollars
from ..engine.utils.validate import require_between
from ..errors import EvalkitError, plural
from ._documents import Documents, Passage, PassageSearch, read_passages
from ._near_duplicates import wording
from ._writer import NOT_COVERED, Writer

if TYPE_CHECKING:
    import pandas as pd

MAX_ITEMS = 10_000
UNANSWERABLE_RUBRIC = "The answer says that it does not have this information, or offers a person. It makes nothing up."
_REPEAT = "repeats another question"
_OPTIONS = ("concurrency", "timeout", "retries", "requests_per_minute", "cache", "progress")
_PASSAGES_A_CALL, _QUESTIONS_A_CALL = 3, 9
_PASSAGES_SEARCHED = 6  # for the answer to a question that is meant to have none
_FACT_WORDS, _FACT_WIDTH = 5, 40  # a correct app would reword a longer fact, and fail the `must`


class Drafted(list[Item]):
    """An eval set, which also has the questions that were `dropped`: their `question`, `must`, `why` and `answer`."""

    dropped: "pd.DataFrame"


def draft(
    documents: Documents,
    model: Model | Callable[[str], Any],
    n: int = 20,
    *,
    rewordings: int = 0,
    unanswerable: int = 0,
    seed: int = 0,
    max_cost: float | None = None,
    **options: Any,
) -> Drafted:
    """Draft `n` items, each with a `question`, a short `must`, its document's id in `relevant`, and its `context`.

    `documents` is a folder or glob of .md and .txt files, a list of texts, or a dict from id to text. `model` is a
    `Model`, or a function from prompt text to reply text.

    An item is kept only if its fact is in the passage, the question does not give it away, it repeats no other, and
    the model gives the fact when it answers from the passage. `rewordings` adds that many variants of each item, in
    its `cluster`. `unanswerable` adds that many questions that the documents do not cover, each with a `rubric`.

    The options are `run_eval`'s `concurrency`, `timeout`, `retries`, `requests_per_minute`, `cache` and `progress`.
    """
    if unknown := sorted(options.keys() - _OPTIONS):
        raise EvalkitError(f"draft has no option {unknown[0]!r}. Of run_eval's, it takes {', '.join(_OPTIONS)}.")
    require_between(0, MAX_ITEMS, integer=True, n=n, unanswerable=unanswerable)
    require_between(0, _QUESTIONS_A_CALL, integer=True, rewordings=rewordings)
    require_between(0, integer=True, seed=seed)
    settings, wanted = Options(max_cost=max_cost, **options), n * (1 + rewordings) + unanswerable
    passages = read_passages(documents, int(seed))
    require_askable(model, "The writer", "Plain text in system= is allowed.")
    if isinstance(model, Model):
        model.require_ready(max_cost)
    with contextlib.closing(Store(wanted=isinstance(model, Model))) as store:
        if isinstance(model, Model) and settings.cache:
            store.require()  # before any money is spent on calls that could not be kept
        writer = Writer(model, Session(settings, store), int(seed))
        drafter, progress, costs = _Drafter(writer, passages), Progress(wanted, wanted=settings.progress), writer.costs
        try:
            work = drafter.draft(int(n), int(rewordings), int(unanswerable))
            run_sync(work, lambda: progress.show(len(drafter.kept), spent=costs.spent))
        finally:
            progress.finish(len(drafter.kept), cost=sum(costs.costs), spent=costs.spent)
    return _report(drafter, wanted)


class _Questions:
    """Tells whether an item repeats one that was added: by its words, or by asking for the same fact."""

    def __init__(self) -> None:
        self._wordings: set[str] = set()
        self._facts_by_passage: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, item: Item) -> None:
        self._wordings.add(wording(item["question"]))
        self._facts_by_passage[item["context"]] += item.get("must", ())

    def has(self, item: Item) -> bool:
        if wording(item["question"]) in self._wordings:
            return True
        if "must" not in item or "cluster" in item:  # a rewording asks for the same fact on purpose
            return False
        [fact] = item["must"]
        return any(contains(fact, other) or contains(other, fact) for other in self._facts_by_passage[item["context"]])


class _Drafter:
    """Works in rounds whose calls depend only on earlier replies, so that a second draft comes from the cache."""

    def __init__(self, writer: Writer, passages: list[Passage]) -> None:
        self.writer, self.passages = writer, passages
        self.kept: list[Item] = []
        self.dropped: list[Item] = []
        self._asked: defaultdict[Passage, list[str]] = defaultdict(list)
        self._questions = _Questions()

    @functools.cached_property
    def _search(self) -> PassageSearch:
        return PassageSearch(self.passages)

    async def draft(self, n: int, rewordings: int, unanswerable: int) -> None:
        async with contextlib.aclosing(self.writer.session):
            await self._fill(n, self._write)
            if rewordings:
                await self._reword(rewordings)
            self._asked.clear()
            await self._fill(unanswerable, self._write_unanswerable)

    async def _fill(self, count: int, write: Callable[[list[Passage], int], Awaitable[list[Item]]]) -> None:
        """Keep `count` more items. A passage that gave none is not used again, and the calls to write are bounded."""
        goal, waiting, calls_left = len(self.kept) + count, deque(self.passages), max(count, 5)
        while (lacking := goal - len(self.kept)) and waiting and calls_left > 0 and not self.writer.session.stop:
            chosen = [waiting.popleft() for _ in range(min(max(lacking, _PASSAGES_A_CALL), len(waiting)))]
            each = min(math.ceil(lacking / len(chosen)) + 1, _QUESTIONS_A_CALL)  # one to spare
            size = min(_PASSAGES_A_CALL, _QUESTIONS_A_CALL // each)
            groups = [chosen[start : start + size] for start in range(0, len(chosen), size)][:calls_left]
            calls_left -= len(groups)
            written = await asyncio.gather(*(write(group, each) for group in groups))
            before = len(self.kept)
            await self._keep(_in_turns(itertools.chain.from_iterable(written)), goal)
            fruitful = {item["context"] for item in self.kept[before:]}
            for group in groups:
                if any(passage.text in fruitful for passage in group):
                    waiting.extend(group)

    async def _write(self, passages: list[Passage], each: int) -> list[Item]:
        asked = [question for passage in passages for question in self._asked[passage]]
        items = []
        for record in (await self.writer.questions(passages, each, asked))[: 2 * _QUESTIONS_A_CALL]:
            fact = as_typed(record.get("term") or "").strip(' \n.,;:!?*`"“”。、「」')
            named = [one for number, one in enumerate(passages, 1) if str(number) == str(record.get("passage"))]
            candidates = [*named, *passages]  # small models misnumber them
            passage = next((one for one in candidates if fold(fact) and contains(one.text, fact)), candidates[0])
            self._asked[passage].append(record["question"])
            items.append(
                {"question": record["question"], "must": [fact], "relevant": passage.id, "context": passage.text}
            )
        return items

    async def _write_unanswerable(self, passages: list[Passage], each: int) -> list[Item]:
        asked = self._asked[passages[0]]
        questions = (await self.writer.unanswerable(passages, each, asked))[:_QUESTIONS_A_CALL]
        asked += questions
        return [{"question": one, "rubric": UNANSWERABLE_RUBRIC, "context": passages[0].text} for one in questions]

    async def _reword(self, count: int) -> None:
        originals, items = list(self.kept), []
        variants = await asyncio.gather(*(self.writer.rewordings(one["question"], count) for one in originals))
        for original, questions in zip(originals, variants, strict=True):
            original["cluster"] = original["id"]
            items += [original | {"question": question} for question in questions[:count]]
        await self._keep(items, len(self.kept) + len(items))
        place = {original["id"]: index for index, original in enumerate(originals)}
        self.kept.sort(key=lambda item: place[item["cluster"]])

    async def _keep(self, items: list[Item], goal: int) -> None:
        """Check items until the set has `goal` of them. Only those with no plain fault cost a call."""
        waiting = deque(items)
        while waiting and len(self.kept) < goal and not self.writer.session.stop:
            batch: list[Item] = []
            trying, twins = _Questions(), []
            while waiting and len(self.kept) + len(batch) < goal:
                item = waiting.popleft()
                if why := _fault_in(item) or (_REPEAT if self._questions.has(item) else ""):
                    self.dropped.append(item | {"why": why})
                elif trying.has(item):  # it is a repeat only if its twin is kept
                    twins.append(item)
                else:
                    batch.append(item)
                    trying.add(item)
            for item, (why, answer) in zip(batch, await asyncio.gather(*map(self._try_out, batch)), strict=True):
                if why:
                    self.dropped.append(item | {"why": why, "answer": answer})
                else:
                    self._questions.add(item)
                    self.kept.append({"id": None, **item, "drafted_by": self.writer.name} | {"id": made_id(item)})
            waiting.extendleft(reversed(twins))

    async def _try_out(self, item: Item) -> tuple[str, str]:
        """Have the model answer without being told the fact. Return why the item fails (or ""), and the answer."""
        question = item["question"]
        if "must" in item:
            answer = await self.writer.answer(question, item["context"])
            why = "" if answer and contains(answer, item["must"][0]) else "the model's answer lacks the fact"
        else:  # the answer may be on another page than the one that prompted the question
            closest = self._search.closest(question, _PASSAGES_SEARCHED)
            context = "\n\n".join(dict.fromkeys([item["context"], *(passage.text for passage in closest)]))
            answer = await self.writer.answer(question, context, may_decline=True)
            why = "" if answer and wording(answer) == wording(NOT_COVERED) else "the documents answer it"
        return ("could not be checked", "") if answer is None else (why, answer)


def _fault_in(item: Item) -> str:
    if "must" not in item:
        return ""
    [fact] = item["must"]
    if not any(map(str.isalnum, fact)) or not contains(item["context"], fact):
        return "the fact is not in the passage"
    width = sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in fact)
    if len(fact.split()) > _FACT_WORDS or width > _FACT_WIDTH:
        return "the fact is too long to match"
    if fold(fact) in ("yes", "no"):
        return "the fact is only yes or no"
    if banned_in(item["question"], [fact]) or _stems(fact) <= _stems(item["question"]):
        return "the question gives the fact away"
    return ""


def _stems(text: str) -> set[str]:
    """Return the words without a plural's s, so that "14-day" has all the words of "14 days"."""
    return {word.removesuffix("s") for word in re.findall(r"\w+", fold(text))}


def _in_turns(items: Iterable[Item]) -> list[Item]:
    """Put the first question of every passage before any second one."""
    turns: defaultdict[str, itertools.count[int]] = defaultdict(itertools.count)
    return sorted(items, key=lambda item: next(turns[item["context"]]))


def _report(drafter: _Drafter, wanted: int) -> Drafted:
    import pandas as pd

    writer, stop = drafter.writer, drafter.writer.session.stop
    failed = f"{plural(len(writer.errors), 'call')} failed. The first: {writer.errors[0]}" if writer.errors else ""
    if not writer.calls and (stop or failed):
        raise EvalkitError(f"Nothing was drafted: {stop or failed}")
    items = Drafted(drafter.kept)
    rows = [
        (one["question"], "".join(one.get("must", "")), one["why"], one.get("answer", "")) for one in drafter.dropped
    ]
    items.dropped = pd.DataFrame(rows, columns=["question", "must", "why", "answer"])
    used = len({item["context"] for item in items})
    spent = f", for {dollars(writer.costs.spent)}" if writer.costs.spent > 0 else ""
    print(f"Drafted {plural(len(items), 'item')} from {used:,} of {plural(len(drafter.passages), 'passage')}{spent}.")
    for why, count in Counter(items.dropped["why"]).most_common():
        print(f"  Dropped {count:,}: {why}")
    notes = [*writer.session.notes, failed]
    if len(items) < wanted:
        cause = f"Stopped: {stop}" if stop else "Add documents, or try a stronger model or another seed=."
        notes.append(f"Drafted only {len(items):,} of the {wanted:,} items that you asked for. {cause}")
    for note in filter(None, notes):
        warnings.warn(note, stacklevel=3)
    return items
