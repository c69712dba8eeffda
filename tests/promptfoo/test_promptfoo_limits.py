"""Configs that would take for ever or fill the memory end in a refusal or an error row."""

import pytest
from support.promptfoo_helpers import case, evaluate, write

from evalkit.promptfoo.assertions import builtin as matching
from evalkit.promptfoo.js import engine
from evalkit.promptfoo.templates import sandbox


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    for module, name in ((engine, "TIME_LIMIT_S"), (matching, "REGEX_LIMIT_S"), (sandbox, "TIME_LIMIT_S")):
        monkeypatch.setattr(module, name, 0.2)


def doubling(keyword, width=2, levels=40):
    steps = {f"d{n}": {keyword: [{"$ref": f"#/definitions/d{n + 1}"}] * width} for n in range(levels)}
    return {"definitions": steps | {f"d{levels}": {"type": "string"}}}


def test_javascript_has_limits_and_the_run_goes_on():
    endless = [
        "while (true) {}\nreturn true",
        "const a = [];\nfor (;;) a.push(Array(1e6).fill(0))",
        "new Promise(() => {})",
    ]
    tests = [case("a", "not-javascript", code, weight=0) for code in endless]
    tests += [case("\0🍙\u2028", "javascript", "output.length === 4")]
    assert evaluate(write(tests=tests)).ends == "EEEP"


def test_a_catastrophic_regex_is_an_error_row():
    done = evaluate(write(tests=[case(text, "not-regex", "^(a+)+$") for text in ("a" * 60 + "b", "a" * 61 + "b", "b")]))
    assert done.ends == "EEP"
    assert "within 0.2 s" in done.results[0]["error"]


def test_a_schema_whose_references_double_gets_a_verdict():
    tests = [case(text, "is-json", doubling("anyOf") | {"$ref": "#/definitions/d0"}) for text in ('"a"', "1")]
    assert evaluate(write(tests=tests)).ends == "PF"


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in text %}{% for b in text %}{% for c in text %}{% endfor %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(50) }}",
        "{% set all %}{% for a in text %}" + "x " * 10_000 + "{% endfor %}{% endset %}",
        "{% set a = text %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = text %}" + "{% set a = [a, a] %}" * 60 + "{{ a }}",
        "{{ text.repeat(1000000) }}",
        "{{ range(1000000000) }}",
        "{{ text }}" * 20_000,
    ],
    ids=["loops", "macro", "block", "text", "list", "repeat", "range", "names"],
)
def test_a_template_that_grows_without_end_is_an_error_row(template):
    done = evaluate(write(prompts=[template, "{{ text | first }}"], tests=[case("x" * 1000)]))
    assert done.ends == "EP"
    assert "The template cannot be filled" in done.results[0]["error"]


def test_nested_operators_compile_once_each():
    template = "{{ " + "(" * 30 + "text" + " or text)" * 30 + " }}"
    assert evaluate(write(prompts=[template], tests=[case("a")])).outputs == ["a"]


def test_aliases_that_double_or_hold_themselves_are_refused():
    doubled = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for text, said in ((doubled, "50,000,000 characters"), ("&a [*a]", "holds itself")):
        done = evaluate(write({"t.yaml": text}, tests="t.yaml"))
        assert done.code == 1
        assert said in done.printed


MILLION = {"vars": {name: list("0123456789") for name in "abcdef"}}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"tests": [MILLION, MILLION]}, "test 2: Too many tests from expanding the vars: 2,000,000"),
        ({"tests": [MILLION], "prompts": list("abcdefghijk")}, "rows for one run: 11,000,000"),
        ({"scenarios": [{"config": [case("a")] * 1001, "tests": [case("b")] * 1001}]}, "scenario 1"),
        (doubling("allOf", 8, 12), "1,000,000 values"),
    ],
)
def test_a_config_that_expands_past_a_limit_is_refused_before_it_is_built(config, said):
    done = evaluate(write(**config))
    assert done.code == 1
    assert said in done.printed
