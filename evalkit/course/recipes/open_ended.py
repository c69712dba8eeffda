"""Support tickets with a simulated summariser and judge, and an orders database with a simulated writer of SQL."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

from ...engine.data._as_check import Item
from ..folder import read_data

_TEXT = read_data("recipes/open_ended")
_SUMMARIES: dict[str, str] = _TEXT["summaries"]
_CARELESS: dict[str, str] = _TEXT["careless_summaries"]
_QUERIES: dict[str, str] = _TEXT["written_queries"]
TICKETS, SQL_QUESTIONS = _TEXT["tickets"], _TEXT["sql_questions"]


def summariser(item: Item) -> str:
    return _SUMMARIES[item["id"]]


def careless_summariser(item: Item) -> str:
    return _CARELESS[item["id"]]


def practice_judge(prompt: str) -> str:
    """Judge the recipe's two criteria by their key words. Like a good judge, it declines to guess."""
    rubric, _, quoted = prompt.partition("\nRUBRIC\n")[2].partition("\nDATA\n")
    data = json.loads(quoted)
    if data.get("document") not in (ticket["document"] for ticket in TICKETS):
        return json.dumps({"reason": "I am not shown one of the shop's tickets.", "score": None})
    if "wants" in rubric:
        met = "wants" in data["answer"]
        return json.dumps({"reason": "It has the request." if met else "The request is missing.", "score": int(met)})
    invented = set(re.findall(r"\d+", data["answer"])) - set(re.findall(r"\d+", data["document"]))
    reason = f"The ticket does not say {min(invented)}." if invented else "The ticket says all of it."
    return json.dumps({"reason": reason, "score": int(not invented)})


def orders_database() -> Path:
    """Write the shop's orders to a SQLite file, and return its path."""
    path = Path("my_work/shop_orders.sqlite")
    path.parent.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS orders (id PRIMARY KEY, product, total, status)")
        database.executemany("INSERT OR REPLACE INTO orders VALUES (?, ?, ?, ?)", _TEXT["orders"])
    return path


def sql_writer(item: Item) -> str:
    return _QUERIES[item["question"]]
