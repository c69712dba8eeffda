"""Simulations of a classifier and of a grader. They match words, and call no model."""

import json
import re

DOLLARS_PER_TOKEN = 1e-6  # made up
# What each simulation says. A provider's `config` may put these in another language.
CLASSIFIER = {
    "heading": "Message:",
    "found": "The customer wrote '{}'.",
    "otherwise": ["product", "Nothing else fits."],
}
GRADER = {"quotes": "It quotes the customer.", "otherwise": "It points to nothing that the customer wrote."}


def classifier(prompt, options, context):
    """Pick the first queue of the prompt that has one of its words in the message."""
    says = CLASSIFIER | options.get("config", {})
    message = prompt.rpartition(says["heading"])[2].lower()
    queues = re.findall(r"^- (\w+): (.+)$", prompt, re.MULTILINE)
    found = [(queue, word) for queue, words in queues for word in words.split(", ") if word in message]
    queue, reason = (found[0][0], says["found"].format(found[0][1])) if found else says["otherwise"]
    return _response(prompt, {"category": queue, "reason": reason})


def grader(prompt, options, context):
    """Pass a reason that quotes the message, whatever the rubric says."""
    says = GRADER | options.get("config", {})
    quoted = re.findall(r"'(.+?)'", str(context["vars"]["output"]["reason"]))
    if any(words in context["vars"]["message"].lower() for words in quoted):
        return _response(prompt, {"reason": says["quotes"], "pass": True, "score": 1})
    return _response(prompt, {"reason": says["otherwise"], "pass": False, "score": 0})


def _response(prompt, reply):
    output = json.dumps(reply, ensure_ascii=False)
    usage = {"prompt": len(prompt) // 4, "completion": len(output) // 4}
    usage["total"] = sum(usage.values())
    return {"output": output, "tokenUsage": usage, "cost": usage["total"] * DOLLARS_PER_TOKEN}
