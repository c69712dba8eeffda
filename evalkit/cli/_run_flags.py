"""The flags of `evalkit run`, in the groups that its help shows, and what each group builds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import evalkit as ek

from ..engine.data._as_check import Item
from ..errors import EvalkitError
from ._arguments import imported, key_value, settings_from, text_of
from ._flags import flag


@dataclass
class SourceFlags:
    answers: Annotated[Path | None, flag("Source", "Recorded answers: rows of id and answer, or a saved run.")] = None
    answer_column: Annotated[str, flag("Source", "The column or dotted path of --answers to read.")] = "answer"
    task: Annotated[str | None, flag("Source", "Your app: a function that takes an item, as module:function.")] = None
    model: Annotated[str | None, flag("Source", "PROVIDER:NAME, such as openai:gpt-6-luna.")] = None
    prompt: Annotated[str | None, flag("Source", "The model's prompt template, or its file.")] = None
    system: Annotated[str | None, flag("Source", "The model's system text, or its file.")] = None
    base_url: Annotated[str | None, flag("Source", "The URL of a compatible server.")] = None
    setting: Annotated[list[str] | None, flag("Source", "A model setting such as temperature=0.")] = None
    price: Annotated[tuple[float, float] | None, flag("Source", "Dollars per million tokens, in and out.")] = None

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.answers, self.task, self.model)) != 1:
            raise EvalkitError("Give one source: --answers FILE, --model NAME or --task module:function.")
        if not self.model and (self.prompt or self.system or self.base_url or self.setting or self.price):
            raise EvalkitError("--prompt, --system, --base-url, --setting and --price need --model.")

    def app(self) -> Any:
        """Return the function or the model to call."""
        if self.task:
            return imported(self.task)
        settings = settings_from(self.setting)
        settings |= {"price": {"input": self.price[0], "output": self.price[1]}} if self.price else {}
        prompt, system = text_of(self.prompt), text_of(self.system)
        return ek.Model(self.model or "", base_url=self.base_url, prompt=prompt, system=system, **settings)


@dataclass
class ItemFlags:
    only: Annotated[list[str] | None, flag("Items", "Run only matching items, as in tags=smoke.", "--filter")] = None
    first: Annotated[int | None, Option(min=1, help="Run only the first N items.", rich_help_panel="Items")] = None
    encoding: Annotated[str | None, flag("Items", "The files' encoding, if it is guessed wrongly.")] = None
    columns: Annotated[list[str] | None, flag("Items", "Map a header, dotted path or position: turns.0=question.")] = (
        None
    )
    no_header: Annotated[bool, flag("Items", "The files have no header: give --columns 0=question.", "--no-header")] = (
        False
    )
    sheet: Annotated[str | None, flag("Items", "The sheet of an .xlsx file, or the path to a list in JSON.")] = None

    def load(self, eval_set: Path, source: SourceFlags) -> tuple[list[Item], Any]:
        """Return the whole set, and the recorded answers if there are any."""
        from ..engine.files._answers import load_both
        from ..engine.store._run_files import is_saved_run

        reading: dict[str, Any] = {"encoding": self.encoding, "sheet": self.sheet, "header": not self.no_header}
        reading["columns"] = dict(map(key_value, self.columns or []))
        if source.answers and not is_saved_run(source.answers):
            return load_both(eval_set, source.answers, column=source.answer_column, **reading)
        return ek.load_set(eval_set, **reading), ek.load_run(source.answers) if source.answers else None

    def chosen(self, items: list[Item]) -> list[Item]:
        for key, wanted in map(key_value, self.only or []):
            items = ek.sets.select(items, **{key: wanted})
        return items[: self.first]


@dataclass
class BaselineFlags:
    baseline: Annotated[
        str | None, flag("Baseline", "A saved run to compare with. Unclear results are asked for again.")
    ] = None
    accept: Annotated[bool, flag("Baseline", "Save this run as the new --baseline.", "--accept")] = False
    challenge_prompt: Annotated[str | None, flag("Baseline", "Run this earlier prompt as the baseline.")] = None
    challenge_system: Annotated[str | None, flag("Baseline", "Run this earlier system text as the baseline.")] = None
    challenge_model: Annotated[str | None, flag("Baseline", "Run this earlier model as the baseline.")] = None
    challenge_task: Annotated[str | None, flag("Baseline", "Run this earlier function as the baseline.")] = None
    stop_early: Annotated[
        bool, flag("Baseline", "Stop once the app is clearly worse than the baseline.", "--stop-early")
    ] = False

    def __post_init__(self) -> None:
        if self.accept and not self.baseline:
            raise EvalkitError("--accept needs --baseline FILE, to know where to save.")

    @property
    def earlier_model(self) -> dict[str, Any]:
        """Return the source's flags that differ in the earlier version."""
        given = {"prompt": self.challenge_prompt, "system": self.challenge_system, "model": self.challenge_model}
        return {name: text for name, text in given.items() if text}

    @property
    def is_live(self) -> bool:
        """Tell whether the earlier version is called, in place of a saved run."""
        return bool(self.challenge_task or self.earlier_model)


@dataclass
class RunningFlags:
    repeats: Annotated[int | None, flag("Running", "How often to ask each item: 1, or 5 with --accept.")] = None
    concurrency: Annotated[int | None, flag("Running", "Calls at a time.", "--concurrency", "-j")] = None
    cache: Annotated[bool | None, flag("Running", "Reuse cached answers. By default only judges' calls are.")] = None
    refresh: Annotated[bool, flag("Running", "Ask the judges again too.", "--refresh")] = False
    timeout: Annotated[float | None, flag("Running", "Seconds for one call: 300, or 900 on the flex tier.")] = None
    retries: Annotated[int | None, flag("Running", "Further attempts at a failed call: 4, or 0 for a --task.")] = None
    requests_per_minute: Annotated[float | None, flag("Running", "The most calls a minute to each model.")] = None
    max_cost: Annotated[float | None, flag("Running", "Stop when this many dollars are used up.")] = None
    dry_run: Annotated[bool, flag("Running", "Only count the calls and estimate the cost.", "--dry-run")] = False
    name: Annotated[str | None, flag("Running", "The run's name in the history.")] = None
    resume: Annotated[bool, flag("Running", "Continue the unfinished run that has this --name.", "--resume")] = False

    def options(self) -> dict[str, Any]:
        """Return the options of `run_eval`."""
        options = {name: value for name, value in vars(self).items() if value is not None}
        del options["dry_run"], options["refresh"]
        if self.refresh and self.cache is not False:
            options["cache"] = "refresh"
        return {"cache": "judges"} | options
