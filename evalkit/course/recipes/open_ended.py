"""Support tickets with a simulated summariser and judge, and an orders database with a simulated writer of SQL."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

from ...engine.data._as_check import Item

# Each ticket, its summary, and the summary that a careless version writes.
_TICKETS = {
    "teapot": (
        "My teapot from order KL-3310 came with a cracked lid. The box looked fine. It was a present for my aunt, "
        "whose birthday is on 12 March, so I would like a replacement before then.",
        "The teapot in KL-3310 has a cracked lid. The customer wants a replacement before 12 March.",
        "The teapot in KL-3310 has a cracked lid. The customer wants a replacement before 21 March.",
    ),
    "charged": (
        "I ordered two tins of sencha last week, order KL-4456. My bank shows two charges of $38, but your site says "
        "that the payment failed. I am rather worried. Please refund one of them.",
        "Order KL-4456 was charged $38 twice. The customer wants one refund.",
        "Order KL-4456 was charged $38 twice.",
    ),
    "moving": (
        "Hello again! We are moving on 5 March and I forgot all about my order, KL-2087. Has it left yet? If not, "
        "could you send it to my office instead? The address is on my account.",
        "The customer moves on 5 March, and wants KL-2087 sent to their office.",
        "The customer moves on 5 March, and wants KL-2087 sent to their office.",
    ),
}
TICKETS = [{"id": name, "question": "Summarise this ticket.", "document": texts[0]} for name, texts in _TICKETS.items()]

_ORDERS = [
    ("KL-1042", "sencha", 24.0, "shipped"),
    ("KL-2087", "oolong", 52.5, "packing"),
    ("KL-3310", "teapot", 45.0, "shipped"),
    ("KL-4456", "sencha", 38.0, "on hold"),
    ("KL-5521", "oolong", 17.5, "cancelled"),
]
# Each question, the right query, and the simulated model's.
_QUERIES = {
    "How many orders have shipped?": (
        "SELECT count(*) FROM orders WHERE status = 'shipped'",
        "```sql\nSELECT COUNT(id) AS n FROM orders WHERE status IN ('shipped');\n```",
    ),
    "Which products have been ordered?": (
        "SELECT DISTINCT product FROM orders",
        "SELECT product FROM orders GROUP BY product",
    ),
    "Which two orders are the largest, the largest first?": (
        "SELECT id FROM orders ORDER BY total DESC LIMIT 2",
        "SELECT id FROM orders ORDER BY -total LIMIT 2",
    ),
    "What did we sell, leaving out cancelled orders?": (
        "SELECT sum(total) FROM orders WHERE status != 'cancelled'",
        "SELECT sum(total) FROM orders WHERE status != 'canceled'",
    ),
    "Which orders are left without the cancelled ones?": (
        "SELECT id FROM orders WHERE status != 'cancelled'",
        "DELETE FROM orders WHERE status = 'cancelled'",
    ),
}
SQL_QUESTIONS = [
    {"id": f"sql-{number}", "question": question, "expected": queries[0]}
    for number, (question, queries) in enumerate(_QUERIES.items(), 1)
]


def summariser(item: Item) -> str:
    return _TICKETS[item["id"]][1]


def careless_summariser(item: Item) -> str:
    return _TICKETS[item["id"]][2]


def practice_judge(prompt: str) -> str:
    """Judge the recipe's two criteria by their key words. Like a good judge, it declines to guess."""
    rubric, _, quoted = prompt.partition("\nRUBRIC\n")[2].partition("\nDATA\n")
    data = json.loads(quoted)
    if data.get("document") not in (texts[0] for texts in _TICKETS.values()):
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
        database.executemany("INSERT OR REPLACE INTO orders VALUES (?, ?, ?, ?)", _ORDERS)
    return path


def sql_writer(item: Item) -> str:
    return _QUERIES[item["question"]][1]
