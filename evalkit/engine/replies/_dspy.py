"""DSPy's `Prediction`. With one output field, that is the answer; with several, they are a record."""

from typing import Any

from ..utils.json_data import class_names
from ._completion import Completion, is_empty
from ._openai_chat import read_usage
from ._turn import Data, Turn

_SUBMIT = "submit"  # the tool by which ReAct hands over its outputs


def read_result(result: Any) -> Completion | None:
    if "Prediction" not in class_names(result, "dspy"):
        return None
    fields = dict(result.items())
    completion = Completion(Turn("assistant"))
    if "History" in class_names(fields.get("history"), "dspy"):
        completion.tools = _calls_of_last_run(fields.pop("history").messages)
        fields.pop("termination_reason", None)
    if len(fields) > 1:
        completion.reasoning = str(fields.pop("reasoning", None) or "")
    completion.output = next(iter(fields.values())) if len(fields) == 1 else fields
    completion.is_empty = all(map(is_empty, fields.values()))
    for name, counts in (result.get_lm_usage() or {}).items():
        model = name.split("/", 1)[-1]  # LiteLLM's names start with the provider
        completion.usage.append(read_usage({"model": model, "usage": counts}, "prompt", "completion"))
    completion.model = ", ".join(usage.model for usage in completion.usage)
    return completion


def _calls_of_last_run(history: list[Data]) -> list[Data]:
    """List the calls since the run before. Each run ends with a call of `submit`."""
    runs: list[list[Data]] = [[]]
    for step in history:
        if not (calls := step.get("tool_calls")):
            continue
        results = getattr(calls.tool_call_results, "tool_call_results", ())
        by_id = {result.call_id: {"result": result.value, "failed": result.is_error} for result in results}
        for call in calls.tool_calls:
            if call.name != _SUBMIT:
                runs[-1].append({"name": call.name, "arguments": call.args, **by_id.get(call.id, {})})
        if any(result.name == _SUBMIT and not result.is_error for result in results):
            runs.append([])
    return runs[-1] if runs[-1] or len(runs) == 1 else runs[-2]
