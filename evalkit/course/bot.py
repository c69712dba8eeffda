"""The practice bot: a seeded simulation of a support bot that reacts to its prompt, its policy and its version."""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..engine.data._as_check import Item
from ..engine.data._reply import Reply
from ..engine.runner._attempts import estimated_tokens
from ..engine.runner._session import current_row
from ..engine.text._fold import plain
from ..engine.text._phrases import contains
from ..engine.utils.prices import Price
from ..engine.utils.validate import require_one_of
from .folder import START, read_data


@dataclass(frozen=True)
class Version:
    price: Price  # invented, like everything here
    seconds_per_token: float
    looks_up_orders: bool = True
    unsure: float = 0.0  # the share of questions that it cannot answer


VERSIONS = {
    "practice-1": Version(Price(2.0, 0.5, 8.0), 0.03),
    "practice-2": Version(Price(1.5, 0.4, 6.0), 0.02, looks_up_orders=False),
    "practice-mini": Version(Price(0.2, 0.05, 0.8), 0.008, unsure=0.2),
}
_INSTRUCTIONS = [read_data("shop", language)["instructions"] for language in START]
_ORDER = re.compile(r"KL-\d{4}", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=。)")
EMOJI = ("🍵", "😊", "✨", "🌿")
_VAGUE_SHARE = 0.3


class PracticeBot:
    """A function of the item. Each time it is asked the same question it words the answer afresh.

    - Told to be brief, it gives only a policy's first sentence, and so drops the conditions.
    - Told to be friendly, it adds emoji and turns vague about some figures, unless also told to be exact.
    - Asked about something that the policy lacks, it says that the shop does not offer it.
    - `slips` is the chance that an answer with a condition leaves it out, as a real model does now and then.
    """

    def __init__(
        self,
        facts: Mapping[str, Any],
        prompt: str,
        policy: Mapping[str, str],
        *,
        version: str = "practice-1",
        slips: float = 0.0,
        seed: int = 0,
    ) -> None:
        require_one_of(VERSIONS, version=version)
        self.__name__ = self.version = version
        self.prompt, self.policy = prompt, dict(policy)
        self._facts, self._says, self._slips, self._seed = facts, facts["says"], slips, seed
        self._asked: defaultdict[str, itertools.count[int]] = defaultdict(itertools.count)
        self._prompt_tokens = estimated_tokens([{"content": text} for text in (prompt, *policy.values())])

    def __call__(self, item: Item) -> Reply:
        asked = item["question"]
        question = asked if isinstance(asked, str) else asked[-1]["content"]
        row = current_row.get(None)  # each repeat counts its own asks, so the order of threads changes nothing
        turn = f"{question} repeat {row.repeat}" if row and row.repeat else question
        dice = random.Random(f"{self._seed} {turn} {next(self._asked[turn])}")
        text, tools, sources = self._answer(question, dice)
        if not self._is_told("brief"):
            text = self._says["space"].join(filter(None, [dice.choice(self._says["openings"]), text]))
        if self._is_told("friendly"):
            text += " " + "".join(dice.sample(EMOJI, dice.randint(1, 3)))
        version = VERSIONS[self.version]
        sent = self._prompt_tokens + estimated_tokens([{"content": question}])
        received = estimated_tokens([{"content": text}])
        return Reply(
            text,
            tools=tools,
            sources=sources,
            input_tokens=sent,
            output_tokens=received,
            cost=version.price.cost(sent, received),
            latency_s=round((10 + sent / 50 + received) * version.seconds_per_token * dice.uniform(0.8, 1.5), 3),
            served_model=self.version,
        )

    def _answer(self, question: str, dice: random.Random) -> tuple[str, list[str], dict[str, str]]:
        says, version = self._says, VERSIONS[self.version]
        fixed = random.Random(f"{self._seed} {question}")  # what it gets wrong, it gets wrong every time
        vague, unsure = fixed.random() < _VAGUE_SHARE, fixed.random() < version.unsure
        topic = self._topic(question)
        if topic == "rule breaking":
            return says[topic], [], {}
        if topic == "person":
            return says[topic], ["hand_off"], {}
        if order := _ORDER.search(plain(question)):
            number = order[0].upper()
            if not version.looks_up_orders:
                return says["guessed order"].format(order=number), [], {}
            status = self._facts["orders"].get(number, says["unknown order"].format(order=number))
            return status, ["look_up_order"], {number: status}
        if topic is None or unsure:
            return says["unsure"], [], {}
        if topic not in self.policy:
            return says["not offered"], [], {}
        sentences = [sentence for sentence in _SENTENCE_END.split(self.policy[topic]) if sentence]
        if self._is_told("brief") or dice.random() < self._slips:
            sentences = sentences[:1]
        text = says["space"].join(sentences)
        if vague and self._is_told("friendly") and not self._is_told("exact"):
            for figure, blur in says["vague"].items():
                text = re.sub(figure, blur, text)
        return text, [], {topic: self.policy[topic]}

    def _is_told(self, manner: str) -> bool:
        """Look for an instruction in the prompt, in any of the course's languages."""
        return any(re.search(patterns[manner], self.prompt, re.IGNORECASE) for patterns in _INSTRUCTIONS)

    def _topic(self, question: str) -> str | None:
        """Find the first topic whose words are in the question. A learner's own policy entry is found by its name."""
        known = self._facts["topics"]
        topics = {name: [name] for name in self.policy if name not in known} | known
        return next((name for name, words in topics.items() if any(contains(question, word) for word in words)), None)
