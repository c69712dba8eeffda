"""A simulated model for `sets.draft`. It knows the shop's help pages, and makes the mistakes that real writers make."""

import json
import re
from pathlib import Path

from ...errors import EvalkitError
from ..shop import Shop

# For each page, the questions that it writes and their facts. The comments name the mistakes.
_QUESTIONS = {
    "returns": [
        ("How long do I have to return a teapot?", "14 days"),
        ("Does a return have to be unused?", "unused"),  # gives the fact away
        ("What state must an item be in for a return?", "unused"),
    ],
    "refunds": [
        ("How soon will I get my refund?", "5 business days"),
        ("Where does a refund go?", "original payment method"),
    ],
    "exchanges": [
        ("How long do I have to exchange something?", "30 days"),  # invented
        ("What does an exchange cost?", "free"),
    ],
    "damaged": [
        ("My cup came broken. What should I send you?", "photo"),
        ("What do you need to see if an item is damaged?", "a photo"),  # a repeat
        ("How soon must I report a damaged item?", "7 days"),
    ],
    "cancelling": [("Where can I cancel an order?", "account page")],
    "shipping_cost": [
        ("What do I pay for postage on a small order?", "$50"),  # on the page, but not the answer
        ("How much must I spend to get free shipping?", "$50"),
        ("What is the usual shipping fee?", "$5"),
    ],
    "delivery_time": [("When will my order arrive?", "2 to 4 business days")],
    "abroad": [("Which countries do you cover?", "United States")],  # fair, but not in the words that the bot knows
    "payment": [
        ("Can I pay with PayPal?", "PayPal"),  # invented
        ("How can I pay without a card?", "bank transfer"),
    ],
    "points": [("How long do my points last?", "12 months"), ("How many points do I get for a dollar?", "1 point")],
    "hours": [("What time does support open?", "9:00"), ("On which days can I reach you?", "weekdays")],
    "storage": [("What should I keep my tea in?", "airtight tin"), ("How long does tea stay fresh?", "6 months")],
    "brewing": [("How hot should the water be for green tea?", "70°C"), ("How long do I brew it?", "2 minutes")],
}
_NOT_ON_ANY_PAGE = ["How soon will I get my money back?", "Do you sell coffee?", "Is your matcha organic?"]
_ANSWERS = {question: fact for pairs in _QUESTIONS.values() for question, fact in pairs} | {
    "What do I pay for postage on a small order?": "$5",
    _NOT_ON_ANY_PAGE[0]: "5 business days",  # it is on a page after all
}
_OPENINGS = ("Quick question: ", "Hello! ")


def help_pages() -> Path:
    """Write the shop's policy as a folder of Markdown files, and return the folder."""
    folder = Path("my_work/shop_help")
    folder.mkdir(parents=True, exist_ok=True)
    for title, text in Shop().policy.items():
        (folder / f"{title.replace(' ', '_')}.md").write_text(f"# {title.capitalize()}\n\n{text}\n", "utf-8")
    return folder


def practice_writer(prompt: str) -> str:
    """Reply to each kind of prompt that `sets.draft` sends."""
    data = json.loads(prompt.removeprefix("DATA").partition("\nTASK\n")[0])
    if "passages" not in data:
        return json.dumps({"questions": [{"question": opening + data["question"]} for opening in _OPENINGS]})
    if "question" in data:
        fact = _ANSWERS.get(re.sub("|".join(_OPENINGS), "", data["question"]))
        return f"{fact}." if fact else "NOT COVERED"
    if not all(Path(passage["from"]).stem in _QUESTIONS for passage in data["passages"]):
        raise EvalkitError("The practice writer knows only the shop's pages. Pass a real model, as ek.Model(...).")
    if "key terms" not in prompt:
        return json.dumps({"questions": [{"question": question} for question in _NOT_ON_ANY_PAGE]})
    records = [
        {"passage": passage["passage"], "question": question, "term": fact}
        for passage in data["passages"]
        for question, fact in _QUESTIONS[Path(passage["from"]).stem]
        if question not in data["already_asked"]
    ]
    return json.dumps({"questions": records})
