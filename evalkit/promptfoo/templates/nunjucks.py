"""Compile Nunjucks templates for the Jinja sandbox, and refuse by name whatever would come out differently."""

import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.parser import Parser

from ...errors import EvalkitError
from .. import js
from .sandbox import PYTHON_STEPS, SANDBOX, rendered

_STRING = r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'"""
_PIECE = re.compile(
    r"\{%-?\s*(?P<kind>raw|verbatim)\s*-?%\}(?P<raw>.*?)\{%-?\s*end(?P=kind)\s*-?%\}|(?P<comment>\{#.*?(?:#\}|\Z))"
    rf"|\{{[{{%](?:{_STRING}|.)*?(?:[%}}]\}}|\Z)|\r",
    re.DOTALL,
)
_WORD = re.compile(
    rf"{_STRING}|(?<![.\w])elseif\b"
    r"|(?P<refused>(?<![.\w])(?:r/|(?:True|False|None|self)\b)|\.(?:none|null|true|false)\b|\b[^\W\d]\w*\.\d|\b\d+[a-z_]\w*"
    r"|\b(?:_conversation|__eval\w+|__repeatIndex))"
)
_SHARED_ESCAPES = re.compile(r"""(?:[^\\\r]|\\[ntr\\"'])*+""")  # Jinja reads the others differently
_REFUSED = {nodes.Slice: "a slice", nodes.Extends: "extends", nodes.Include: "include", nodes.Import: "import"}
_REFUSED |= {
    nodes.FromImport: "import",
    nodes.With: "with",
    nodes.NSRef: "namespace",
    nodes.CallBlock: "call",
}
_MUTATING = ("push", "pop", "shift", "unshift", "splice", "sort", "reverse", "fill")


def _word_in_jinja(found: re.Match[str]) -> str:
    if found["refused"] or not _SHARED_ESCAPES.fullmatch(found[0]):
        raise EvalkitError("a regular expression" if found[0] == "r/" else found[0])
    return "elif" if found[0] == "elseif" else found[0]


def _in_jinja(piece: re.Match[str]) -> str:
    if piece["kind"] or piece[0] == "\r":  # Jinja would turn \r into \n
        return "{{ " + json.dumps(piece["raw"] if piece["kind"] else "\r", ensure_ascii=False) + " }}"
    return piece["comment"] or _WORD.sub(_word_in_jinja, piece[0])


def _apply(name: str, value: nodes.Expr, *others: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(value, f"js {name}", list(others), [], None, None, lineno=1)


class _Parser(Parser):
    """Expressions with JavaScript's operators and precedence."""

    def _chain(self, operand: Callable[[], nodes.Expr], *operators: str) -> nodes.Expr:
        left = operand()
        while (name := self.stream.current.type) in operators:
            next(self.stream)
            strict = name in ("eq", "ne") and self.stream.skip_if("assign")
            left = _apply(f"strict {name}" if strict else name, left, operand())
        return left

    def parse_not(self) -> nodes.Expr:
        """Parse as Nunjucks does: `not a == b` is `(not a) == b`, while `not a in b` is `not (a in b)`."""
        negated = self.stream.skip_if("name:not")
        first = self.parse_not() if self.stream.current.test("name:not") else self.parse_math1()
        if self.stream.current.test_any("name:in", "name:not"):
            negated ^= self.stream.skip_if("name:not")
            self.stream.expect("name:in")
            first = _apply("in", first, self.parse_math1())
        waiting = [_apply("not", first) if negated else first]

        def operand() -> nodes.Expr:
            return waiting.pop() if waiting else self.parse_math1()

        return self._chain(lambda: self._chain(operand, "lt", "lteq", "gt", "gteq"), "eq", "ne")

    def parse_math1(self) -> nodes.Expr:
        return self._chain(lambda: self._chain(self.parse_pow, "mul", "div", "floordiv", "mod"), "add", "sub", "tilde")

    def parse_pow(self) -> nodes.Expr:
        return self._chain(self.parse_unary, "pow")


def _refusals(tree: nodes.Template) -> Iterator[str]:
    functions = {"range", *(macro.name for macro in tree.find_all(nodes.Macro))}
    for node in tree.find_all(nodes.Node):
        if type(node) in _REFUSED:
            yield _REFUSED[type(node)]
        elif isinstance(node, nodes.Filter | nodes.Test):
            if node.name not in (SANDBOX.filters if isinstance(node, nodes.Filter) else SANDBOX.tests):
                yield repr(node.name)
            if node.kwargs:
                yield f"{node.name!r} with named arguments"
        elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            name = node.node.attr
            if name in _MUTATING or "Locale" in name or not js.call("name => ['', [], 0].some(of => of[name])", name):
                yield f"the method {name}()"
        elif isinstance(node, nodes.Call) and getattr(node.node, "name", "") not in functions:
            yield f"the function {getattr(node.node, 'name', '')}()"
        elif isinstance(node, nodes.For) and (node.test or node.recursive or _carries_a_value(tree, node)):
            yield "a for loop with a condition, or with a set that carries a value out of its turn"


def _carries_a_value(tree: nodes.Template, loop: nodes.For) -> bool:
    """Tell whether a `set` in the loop changes an outer name, or reads its own. Jinja forgets it after each turn."""
    inside = list(loop.find_all(nodes.Assign))
    outside = [other.target for other in tree.find_all(nodes.Assign) if id(other) not in map(id, inside)]
    for assignment in inside:
        names = [getattr(name, "name", None) for name in (*outside, *assignment.node.find_all(nodes.Name))]
        if getattr(assignment.target, "name", "") in names:
            return True
    return False


def _with_javascript_meaning(node: nodes.Node) -> Any:
    for field, child in node.iter_fields():
        if isinstance(child, nodes.Node):
            setattr(node, field, _with_javascript_meaning(child))
        elif isinstance(child, list):
            child[:] = map(_with_javascript_meaning, child)
    return _translated(node)


def _translated(node: nodes.Node) -> nodes.Node:
    if isinstance(node, nodes.If | nodes.CondExpr):
        node.test = _apply("truth", node.test)  # type: ignore[arg-type]
    elif isinstance(node, nodes.And | nodes.Or):
        node.left, node.right = _apply("truth", node.left), _apply("truth", node.right)
        return _apply("value", node)
    elif isinstance(node, nodes.Literal) and not isinstance(node, nodes.Const | nodes.TemplateData):
        return node if getattr(node, "ctx", "") == "store" else _apply("copy", node)  # so its size is counted
    elif isinstance(node, nodes.For):
        node.iter = _apply("loop", node.iter, nodes.Const(len(getattr(node.target, "items", "1"))))  # type: ignore[arg-type]
    elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        return _apply("method", node.node.node, nodes.Const(node.node.attr), *node.args)
    elif isinstance(node, nodes.TemplateData):  # or it would be printed without being counted
        return nodes.Const(node.data, lineno=1)
    elif isinstance(node, nodes.Neg | nodes.Pos):
        return _apply("mul", node.node, nodes.Const(-1 if isinstance(node, nodes.Neg) else 1))
    return node


@functools.lru_cache(maxsize=4096)
def compiled(template: str) -> Callable[[Mapping[str, Any]], str]:
    """Compile to a function from the vars to the text."""
    try:
        tree = _Parser(SANDBOX, _PIECE.sub(_in_jinja, template)).parse()
        for refusal in _refusals(tree):
            raise EvalkitError(refusal)
        made = SANDBOX.from_string(_with_javascript_meaning(tree).set_environment(SANDBOX))
    except TemplateSyntaxError as error:
        raise EvalkitError(f"line {error.lineno} of the template cannot be read ({error.message})") from None
    except (RecursionError, SyntaxError):
        raise EvalkitError("the template is nested too deeply") from None
    except EvalkitError as error:
        raise EvalkitError(f"{error} is not supported in a template") from None
    if any(node.name not in PYTHON_STEPS for node in tree.find_all((nodes.Filter, nodes.Test))):
        js.require_engine()
    return functools.partial(rendered, made)
