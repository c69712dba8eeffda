"""The flags of `evalkit run` that say how answers are graded."""

from dataclasses import dataclass
from typing import Annotated, Any

import evalkit as ek

from ..errors import EvalkitError
from ._arguments import check_from, settings_from, text_of
from ._flags import flag


@dataclass
class CheckFlags:
    check: Annotated[list[str] | None, flag("Checks", "A rule's name, or a function as module:function.")] = None
    judge: Annotated[str | None, flag("Checks", "The model that grades sentences in expected, and rubrics.")] = None
    rubric: Annotated[str | None, flag("Checks", "A rubric for every item, or its file.")] = None
    judge_base_url: Annotated[str | None, flag("Checks", "The URL of the judge's server.")] = None
    judge_setting: Annotated[list[str] | None, flag("Checks", "A judge's setting such as service_tier=flex.")] = None

    def __post_init__(self) -> None:
        if not self.judge and (self.rubric or self.judge_base_url or self.judge_setting):
            raise EvalkitError("--rubric, --judge-base-url and --judge-setting need --judge.")

    def options(self) -> dict[str, Any]:
        """Return the options of `run_eval`."""
        checks = [check_from(spec) for spec in self.check or []]
        if not self.judge:
            return {"checks": checks, "judge": None}
        judge = ek.Model(self.judge, base_url=self.judge_base_url, **settings_from(self.judge_setting))
        if self.rubric:
            checks.append(ek.judge(text_of(self.rubric), judge))
        return {"checks": checks, "judge": judge}
