"""The kit is meant to be small. These limits are never raised: delete something instead."""

import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from support import ROOT

import evalkit as ek

MODULES = sorted(Path(ek.__file__).parent.rglob("*.py"))
UNCOUNTED = (ast.Import, ast.ImportFrom, ast.expr_context, ast.operator, ast.boolop, ast.cmpop, ast.unaryop)
TWISTS = (ast.comprehension, ast.IfExp, ast.Lambda, ast.NamedExpr)
FIVE_VERBS = """
import sys, evalkit as ek
items = ek.load_set([{"question": "a?", "must": "a"}, {"question": "b?", "must": "b"}])
ek.check("a", items[0])
run = ek.run_eval(lambda item: item["question"], items)
assert ek.compare(run, run).difference == 0 and ek.gate(run, run).passed
print(*(name for name in sys.modules if name.split(".")[0] == "evalkit"))
"""


def counted_nodes(root):
    """List the syntax nodes that count. Imports, docstrings and types do not, so they cost nothing."""
    found, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, UNCOUNTED) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            continue
        found.append(node)
        types = (getattr(node, "annotation", None), getattr(node, "returns", None))
        waiting += [child for child in ast.iter_child_nodes(node) if child not in types]
    return found


def twists_in(statement):
    expressions = [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]
    return sum(isinstance(node, TWISTS) for expression in expressions for node in counted_nodes(expression))


def test_the_package_is_small_and_plainly_written():
    nodes = {path: counted_nodes(ast.parse(path.read_text("utf-8"))) for path in MODULES}
    assert 100_000 < sum(map(len, nodes.values())) <= 168_000
    statements = [(path, node) for path in MODULES for node in nodes[path] if isinstance(node, ast.stmt)]
    crammed = [f"{path.name}:{node.lineno}" for path, node in statements if twists_in(node) >= 3]
    assert len(crammed) <= 25, crammed


def test_only_code_counts():
    plain, explained = "def f(a): return a + 1", 'import x\ndef f(a: list[int]) -> int:\n "Why."\n return a + 1'
    assert len(counted_nodes(ast.parse(plain))) == len(counted_nodes(ast.parse(explained))) == 8


def test_the_five_verbs_load_few_modules():
    loaded = subprocess.run(
        [sys.executable, "-c", FIVE_VERBS], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "evalkit.core._gate" in loaded
    assert len(loaded) <= 85, loaded


def test_no_two_modules_share_a_name():
    names = Counter(path.stem for path in MODULES if path.parent.name != "replies" and path.stem != "__init__")
    assert [name for name, uses in names.items() if uses > 1] == []


def test_the_reading_order_takes_an_hour():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    table = page.partition("in an hour")[2].split("\n\n")[2]
    files = [Path(ek.__file__).parent / name for name in re.findall(r"`(\S+\.py)`", table)]
    lines = [line for file in files for line in file.read_text("utf-8").splitlines() if line.strip()]
    assert 1000 < len(lines) <= 1500
