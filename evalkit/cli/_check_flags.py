"""The flags of `evalkit run` that say how answers are graded."""

from dataclasses import dataclass
from typing import Annotated, Any

import evalkit as ek

from ..errors import EvalkitError
from ._arguments import check_from, text_of
from ._flags import flag


@dataclass
class CheckFlags:
    check: Annotated[list[str] | None, flag("Checks", "A rule's name, or a function as module:function.")] = None
    judge: Annotated[str | None, flag("Checks", "A model that judges each answer.")] = None
    rubric: Annotated[str | None, flag("Checks", "The rubric, or its file. By default, each item's own.")] = None
    judge_base_url: Annotated[str | None, flag("Checks", "The URL of the judge's server.")] = None

    def __post_init__(self) -> None:
        if not self.judge and (self.rubric or self.judge_base_url):
            raise EvalkitError("--rubric and --judge-base-url need --judge.")

    def checks(self) -> list[Any]:
        checks = [check_from(spec) for spec in self.check or []]
        if self.judge:
            checks.append(ek.judge(text_of(self.rubric), ek.Model(self.judge, base_url=self.judge_base_url)))
        return checks
