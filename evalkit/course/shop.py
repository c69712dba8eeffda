"""Kettle & Leaf, the invented tea shop that runs through the lessons."""

import os
from collections.abc import Mapping
from typing import Any

from ..core._load_set import load_set
from ..core._run_eval import run_eval
from ..engine.data._as_check import Item
from ..engine.models._model import Model
from ..engine.utils import secrets
from .bot import PracticeBot
from .folder import DATA, read_data


class Shop:
    """The shop's prompt, policy and eval set in "en" or "ja". With a `model`, its bots are real, not simulated."""

    def __init__(self, language: str = "en", model: str | Model | None = None) -> None:
        os.environ.update(secrets.environment())  # so that a learner's own functions find the keys in .env too
        self.language = language
        self.model = Model(model) if isinstance(model, str) else model
        self.facts: dict[str, Any] = read_data("shop", language)
        self.prompt: str = self.facts["prompt"]
        self.policy: dict[str, str] = self.facts["policy"]
        self.gift_wrapping: dict[str, str] = self.facts["new_service"]
        self.orders: dict[str, str] = self.facts["orders"]
        self.eval_set: list[Item] = load_set(DATA / language / "eval_set.jsonl")
        self.changes: list[dict[str, Any]] = self.facts["changes"]

    def bot(
        self,
        prompt: str | None = None,
        *,
        policy: Mapping[str, str] | None = None,
        version: str = "practice-1",
        slips: float = 0.0,
        seed: int = 0,
    ) -> PracticeBot | Model:
        """Make a source for `run_eval`. `version`, `slips` and `seed` shape the simulation, and a real model ignores them."""
        prompt, policy = prompt or self.prompt, policy or self.policy
        if self.model is None:
            return PracticeBot(self.facts, prompt, policy, version=version, slips=slips, seed=seed)
        facts = "\n".join(f"- {name}: {text}" for name, text in {**policy, **self.orders}.items())
        return self.model.replace(system=f"{prompt}\n\n{facts}")

    def ask(self, question: str, bot: PracticeBot | Model | None = None) -> str:
        """Get one answer, with no grading."""
        row = run_eval(bot or self.bot(), [{"question": question}], allow_ungraded=True, history=False).iloc[0]
        return str(row["answer"] or row["error"])
