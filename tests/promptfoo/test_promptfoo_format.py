"""Configs beyond the recorded ones. Unless a test says otherwise, promptfoo 0.126 gave these same results."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.promptfoo_helpers import case, evaluate, write

from evalkit.promptfoo import js as javascript
from evalkit.promptfoo._lenient_parsing import objects_in, parse_yaml

GRADER = "def call_api(prompt, options, context):\n    return {'output': context['vars']['reply']}\n"
VARS = {"s": "mika", "e": "🍙", "n": 3, "nil": None, "none_": [], "l": ["a", "b"], "o": {"k": {"z": 1}, "2": 1}}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc名 "), inner, max_size=3),
    max_leaves=8,
)


def graded(reply, kind="llm-rubric", **more):
    return case("x", kind, "Is polite", provider="file://grader.py", **more) | {"vars": {"text": "x", "reply": reply}}


def test_assertions():
    table = [
        (case("a0", "contains", 0), "P", 1),
        (case("true", "contains", True), "E", 0),
        (case("a, b", "contains-all", '"a, b", b'), "P", 1),
        (case("a", "contains-any", "z,,y"), "F", 0),
        (case("null", "equals", None), "P", 1),
        (case("12", "starts-with", 1), "E", 0),
        (case("a\ufeffb\x85c", "word-count", 2), "P", 1),
        (case("a b", "word-count", {"min": 3, "max": 1}), "E", 0),
        (case("x", "not-cost", threshold=1), "F", 0),
        (case("hello", "equals", "file://value.txt"), "P", 1),
        (case("x", "javascript", "({pass: true, score: 0.5})"), "F", 0),
        (case("x", "javascript", "const a = 'x;y'; a.includes(';');"), "P", 1),
        (case("x", "javascript", "const a = 1; return a === 1"), "F", 0),
        (case("x", "javascript", "console.log(output) || true // a note"), "P", 1),
        (case("x", "javascript", "NaN"), "F", 0),
        (case("x", "javascript", "Promise.reject(Error('no'))"), "F", 0),
        (case("x", "javascript", "file://module.mjs"), "P", 0.5),
        (case("x", "javascript", "file://named.mjs:named"), "P", 0.25),
        (case("x", "javascript", "file://listed.mjs"), "P", 0.75),
        (case("x", "not-javascript", "output.a.b"), "F", 0),
        (case("x", "not-javascript", "({pass: false, score: 0.4, reason: ''})"), "P", 0.4),
        (case("x", "python", "'0.5'"), "P", 0.5),
        (case("x", "python", "{'pass_': True, 'score': 0.5, 'reason': 'r'}"), "P", 0.5),
        (case("x", "python", "True\n"), "F", 0),
        (case("x", "not-python", "exit(1)"), "F", 0),
        (case("x", "equals", "x", transform="null"), "E", 0),
        (case('"１"', "is-json", {"pattern": r"^\d$"}), "F", 0),
        (case('"7\\n"', "is-json", {"pattern": r"^[\d]$"}), "F", 0),
        (case('"7"', "is-json", {"pattern": r"^\d$"}), "P", 1),
        (case('"foo"', "is-json", {"format": "uuid"}), "F", 0),
        (case("[1]", "is-json", "file://schema.json"), "F", 0),
        (case("{}", "is-json", {"propertyOrdering": ["a"]}), "P", 1),
        (case("1", "is-json", {"type": "number", "foo": 1}), "E", 0),
        (case('{"o": {"a": 1}}', "contains-json", {"required": ["a"]}), "F", 0),
        (case('{"a": 1, // c\n "b": 2}', "contains-json", {"required": ["b"]}), "P", 1),
        (case('{"a": [1, 2', "contains-json"), "F", 0),
        (graded('{"score": "0.9"}', threshold=0.8), "P", 0.9),
        (graded('{"pass": true, "score": null}'), "P", 0),
        (graded('{"pass": 1}'), "F", 0),
        (case("x", "llm-rubric", "The grader raises a KeyError", provider="file://grader.py"), "E", 0),
        (graded('{"score": true}'), "F", 0),
        (graded("{pass: true, score: 0.5}"), "P", 0.5),
        (graded('{"a": 1} {"pass": true}'), "F", 0),
        (graded('{"pass": true, "score": 0.9} {"pass": true, "score": 0.7}'), "P", 0.9),
        (graded('{"score": 7}', "not-llm-rubric"), "F", 0),
    ]
    files = {
        "grader.py": GRADER,
        "schema.json": '{"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"type": "string"}}}',
        "value.txt": " hello\n",
        "module.mjs": "export default function () { return 0.5 }",
        "listed.mjs": "const f = () => 0.75, g = 1\nexport { f as default, g }",
        "named.mjs": "export const named = () => 0.25",
    }
    done = evaluate(write(files, tests=[test for test, *_ in table]))
    for (test, end, score), got, row in zip(table, done.ends, done.results, strict=True):
        assert (got, row["score"]) == (end, score), test


def test_conflicting_verdicts_never_pass_though_promptfoo_takes_one():
    replies = [
        '{"pass": true} On reflection: {"pass": false}',
        '{"pass": false, "pass": true}',
        "{score: 1} {score: 0}",
    ]
    tests = [graded(reply, kind) for reply in replies for kind in ("llm-rubric", "not-llm-rubric")]
    done = evaluate(
        write({"grader.py": GRADER}, tests=[*tests, graded('{"score": 0.9} {"score": 0.5}', threshold=0.8)])
    )
    assert done.ends == "F" * 7
    assert all("conflicting" in row["error"] for row in done.results)


def test_templates():
    table = {
        "{{ o.items }}|{{ o.k }}|{{ e.length }}|{{ l[-1] }}|{{ s[0] }}": "|[object Object]|2||m",
        '{{ n + "1" }} {{ gone ~ "a" }} {{ 1 + 2 ~ 3 }} {{ -7 % 3 }} {{ 1 / 0 }}': "31 undefineda 33 -1 Infinity",
        '{{ "3" == n }} {{ "3" === n }} {{ not n == 4 }} {{ "z" not in l }}': "true false false true",
        '[{{ none_ or "d" }}][{{ nil | default("d") }}][{{ "" | default("d", true) }}]': "[][][d]",
        "{{ o | dump }} {% for k, v in o %}{{ k }}{% endfor %}{% for x in o %}x{% endfor %}": '{"2":1,"k":{"z":1}} 2k',
        '{{ "a-b o\'X" | title }} {{ 2.5 | round }} {{ "one two three" | truncate(10) }}': "A-b O'x 3 one two...",
        '{{ s.split("i") }} {{ n.toFixed(1) }} {{ "aaa" | replace("a", "b", 2) }}': "m,ka 3.0 bba",
        "{% if n == 1 %}a{% elseif gone is defined %}b{% else %}c\r\n{% endif %}": "c\r\n",
        "{% macro m(a, b=2) %}{{ a }}{{ b }}{% endmacro %}{{ m(1) }} {{ range(2) }}": "12 0,1",
        "{{ s.__class__ }}|{{ l.append }}|{{ range.__globals__ }}|": "|||",
        '{{ gone and gone.trim() }}|{{ none_ and "t" }}|{{ 0 or nil or s }}|{{ [n, s] | join("-") }}': "|t|mika|3-mika",
        r"""{{ "é\n\"\\d" }}{{ 'it\'s' }} {{ -n if env.PATH else 0 }}""": "é\n\"\\dit's -3",
        "{% for x in [1, 2] %}{% set y = x * n %}{{ y }}{% endfor %} {{ +'2' + 1 }} {{ not not s }}": "36 3 true",
        "{{ s }} and an open {{": "{{ s }} and an open {{",
    }
    done = evaluate(write(prompts=list(table), tests=[{"vars": VARS, "options": {"disableVarExpansion": True}}]))
    assert done.outputs == list(table.values())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"assert": [{"type": "similar", "value": "x"}]}, "'similar'"),
        ({"assert": [{"type": "assert-set", "weight": 0, "assert": [{"type": "moderation"}]}]}, "'moderation'"),
        ({"assert": [{"type": "javascript", "value": "try { new URL(output) } catch {}\nreturn true"}]}, "URL"),
        ({"assert": [{"type": "not-javascript", "value": "!!require('fs')"}]}, "require"),
        ({"assert": [{"type": "javascript", "value": "'a'.localeCompare('B') > 0"}]}, "localeCompare"),
        ({"vars": {"text": {"inner": "file://a.txt"}}}, "inside a var"),
        ({"assert": [{"type": "llm-rubric", "value": "x"}]}, "no grader"),
        ({"assert": [{"type": "not-equals", "value": "{{ text | dictsort }}"}]}, "dictsort"),
        ({"assert": [{"type": "not-equals", "value": "{{ text.upper() }}"}]}, "upper()"),
        ({"assert": [{"type": "not-equals", "value": "{{ text | replace(r/a/g, '') }}"}]}, "regular expression"),
        ({"options": {"prefix": "{% include 'a' %}"}}, "include"),
        ({"options": {"prefix": "{% set a = 0 %}{% for x in text %}{% set a = x %}{% endfor %}"}}, "a set"),
        ({"options": {"suffix": "{{ _conversation }}"}}, "_conversation"),
        ({"options": {"storeOutputAs": "a"}}, "storeOutputAs"),
        ({"assertScoringFunction": "file://a.js"}, "assertScoringFunction"),
        ({"provider": "echo"}, "provider"),
        ({"prompts": ["a"]}, "prompts"),
        ({"options": {"temperature": 1}}, "temperature"),
        ({"options": {"runSerially": True}}, "runSerially"),
        ({"options": {"prefix": "{{ 1 if True }}"}}, "True"),
        ({"options": {"prefix": r"{{ '\d' }}"}}, r"'\d'"),
        ({"vars": {"text": "file://a.py"}}, "a.py is not supported as a var"),
        ({"assert": [{"type": "equals", "value": "x", "normalizeUnicode": True}]}, "normalizeUnicode"),
        ({"assert": [{"type": "not-equals", "value": "file://a.py"}]}, "a.py is not supported as a value"),
        ({"assert": [{"type": "not-contains-any", "value": ["file://a.txt"]}]}, "file://a.txt"),
        ({"assert": [{"type": "is-json", "value": {"type": "string", "nullable": True}}]}, "nullable"),
        ({"assert": [{"type": "llm-rubric", "value": "x", "provider": {"text": "echo"}}]}, "text is not supported"),
    ],
)
def test_what_is_unsupported_is_named_and_costs_nothing(change, named, server):
    provider = {"id": "openai:a", "config": {"apiBaseUrl": server.url, "apiKey": "made-up"}}
    tests = [case("good", "contains", "good"), case("bad") | change | {"threshold": 0}]
    done = evaluate(write({"a.py": ""}, providers=[provider], tests=tests))
    warning = done.printed.splitlines()[0]
    assert warning.startswith("Warning: test 2: ")
    assert named in warning
    assert (done.code, done.ends, [call.text for call in server.calls]) == (100, "PE", ["good"])


@pytest.mark.parametrize(
    ("config", "files", "said"),
    [
        ({"providers": ["bedrock:a"]}, {}, "provider bedrock:a"),
        ({"providers": ["openai:a"]}, {}, "OPENAI_API_KEY"),
        ({"providers": ["echo", "exec: ls"]}, {}, "provider exec: ls"),
        ({"providers": [{"id": "ollama:a", "config": {"num_ctx": 1}}]}, {}, "num_ctx"),
        ({"providers": ["file://p.py"]}, {"p.py": "raise SystemExit"}, "p.py cannot be loaded"),
        ({"providers": [{"id": "ollama:chat:a", "config": {"tools": [], "timeout": 1}}]}, {}, "timeout, tools"),
        ({"providers": [{"id": "echo", "prompts": ["a"], "delay": 1, "env": {}}]}, {}, "delay, env, prompts"),
        ({"providers": [{"echo": {}}]}, {}, "echo is not supported"),
        ({"providers": [{"id": "http", "config": {"validateStatus": "true"}}]}, {}, "validateStatus"),
        ({"providers": [{"id": "http://127.0.0.1", "config": {"body": "a"}}]}, {}, "body must be a mapping"),
        ({"providers": ["ollama:a"], "env": {"OLLAMA_API_HOST": "127.0.0.1"}}, {}, "OLLAMA_API_HOST"),
        ({"env": {"OPENAI_MAX_TOKENS": 5}}, {}, "OPENAI_MAX_TOKENS"),
        ({"env": {"PROMPTFOO_PROMPT_SEPARATOR": "==="}}, {}, "PROMPTFOO_PROMPT_SEPARATOR"),
        ({"prompts": [{"raw": "a", "config": {"temperature": 1}}]}, {}, "prompt 1: config"),
        ({"prompts": {"a.txt": "A"}}, {"a.txt": "a"}, "prompt 1: a.txt is not supported"),
        ({"prompts": ["a.csv"]}, {"a.csv": "text\na"}, "row 2: a CSV file of prompts needs a column"),
        ({"prompts": ["a.py"]}, {"a.py": ""}, "a.py:NAME"),
        ({"tests": "file://" + "{a,b}" * 40}, {}, "Too many patterns"),
        ({"tests": [{"vars": ["a.yaml"]}]}, {"a.yaml": "a: b"}, "vars must be a mapping"),
        ({"tests": [{"assert": [{"$ref": "a.yaml"}]}]}, {"a.yaml": "$ref: a.yaml"}, "holds itself"),
        ({"tests": "t.csv"}, {"t.csv": "text,__config:__expected:threshold\na,1"}, "__config:"),
        ({"tests": "t.csv"}, {"t.csv": "text,_expected\na,b"}, "_expected"),
        ({"tests": "t.csv"}, {"t.csv": "text,__expected\na,file://a.js"}, "javascript:file://a.js"),
        ({"tests": "t.csv"}, {"t.csv": "text,__threshold\na,high"}, "row 2: threshold must be a number"),
        ({"extensions": ["file://hooks.js"]}, {}, "extensions"),
        ({"prompts": ["prompts/absent.txt"]}, {}, "absent.txt"),
        ({"tests": [{"assert": {"type": "is-json"}}]}, {}, "test 1: assert must be a list"),
        ({"tests": [{"vars": {}, "providers": ["nobody"]}]}, {}, "'nobody'"),
        ({"tests": [{"vars": {name: list("0123456789") for name in "abcdefg"}}]}, {}, "1,000,000"),
        ({"tests": [{"$ref": "#/tests/0"}]}, {}, "holds itself"),
        ({"tests": [{"assert": [{"$ref": "#/nothing"}]}]}, {}, "points at nothing"),
        ({"tests": "file://t.jsonl"}, {"t.jsonl": '{"text": "a"}'}, "t.jsonl, test 1"),
        ({"tests": "file://t.yaml"}, {"t.yaml": "- vars: {}\n  vars: {}"}, "t.yaml, line 2"),
        ({"tests": "file://t.yaml"}, {"t.yaml": "[" * 100_000}, "nest"),
        ({"tests": "file://t.csv"}, {"t.csv": "text;__expected\na;b"}, "PROMPTFOO_CSV_DELIMITER"),
        ({"tests": "file://t.csv"}, {"t.csv": "text,__expected\na,b,c"}, "t.csv, row 2"),
        ({"tests": "file://t.csv"}, {"t.csv": "text,__expected\n"}, "no test"),
    ],
)
def test_a_config_that_cannot_run_exits_1(config, files, said):
    done = evaluate(write(files, **config))
    assert done.code == 1
    assert said in done.printed
    assert not Path("results.json").exists()


def test_an_unknown_key_is_named_and_changes_nothing():
    done = evaluate(write(tests=[case("a") | {"asserts": []}], colour="red"))
    assert done.code == 0
    assert "test 1: the key 'asserts'" in done.printed
    assert "'colour'" in done.printed


def test_prompt_forms_and_the_order_of_transforms():
    files = {
        "a.txt": "A {{text}}\n --- \nB\n----\n",
        "b.jsonl": '[{"role":"user","content":"{{text}}"}]\r\n\r\nL\n',
        "e.csv": 'prompt,label\n"C, {{text}}",first\nD,\n',
        "b c.json": '[{"role":"user","content":"{{text}}"}]\n',
        "c.js": "module.exports = ({vars, provider}) => `${vars.text} ${provider.label} {{env.SHOP}}`",
        "d.py": "import helper\ndef build(context):\n    return {'prompt': helper.WORD}",
        "helper.py": "WORD = 'beside'",
    }
    config = {
        "env": {"SHOP": "tea"},
        "prompts": ["file://a.txt", "b c.json", "file://c.js", "file://d.py:build", {"raw": "R", "label": "raw"}],
        "providers": [{"id": "echo", "label": "one", "transform": "output + 'P'"}],
        "tests": [{"vars": {"text": '"'}, "options": {"transform": "output + 'T'"}}],
    }
    config["prompts"] += ["b.jsonl", "file://e.csv"]
    chat = json.dumps([{"role": "user", "content": '"'}], indent=2)
    prompts = ['A "', "B\n----", chat, '" one tea', "beside", "R", chat, "L", 'C, "', "D"]
    assert evaluate(write(files, **config)).outputs == [f"{prompt}PT" for prompt in prompts]
    assert evaluate(write(files | {"helper.py": "WORD = 'edited now'"}, **config)).outputs[4] == "edited nowPT"


def test_csv_columns_and_generated_tests():
    files = {
        "t.csv": "text,__expected1,__metric,__metadata:k[],__metadata:j,__providerOutput,__prefix,__suffix\n"
        'abc,levenshtein(4):a,near,"x, y\\,z",w,,<,>\nabc,similar: a,,,,,,\nabc,canned,,,,canned,,\n',
        "make.py": "def generate_tests(config={'word': 'made'}):\n    return [{'vars': {'text': config['word']}}]",
    }
    tests = ["file://t.csv", "file://make.py", {"path": "file://make.py", "config": {"word": "given"}}]
    done = evaluate(write(files, tests=tests))
    assert (done.ends, done.outputs) == ("PEPPP", ["<abc>", None, "canned", "made", "given"])
    assert done.results[0]["namedScores"] == {"near": 1}
    assert done.results[0]["testCase"]["metadata"] == {"k": ["x", "y,z"], "j": "w"}


def test_vars_are_transformed_before_the_prompt_and_the_assertions_see_them():
    files = {"v.py": "def get_transform(variables, context):\n    return {'text': variables['text'] * 2}"}
    tests = [
        case("ab", "equals", "{{text}}") | {"options": {"transformVars": "{text: vars.text.toUpperCase()}"}},
        case("ab") | {"options": {"transformVars": "file://v.py", "postprocess": "output + '!'"}},
        case("ab") | {"options": {"transformVars": "vars.text"}},
    ]
    done = evaluate(write(files, tests=tests))
    assert (done.ends, done.outputs) == ("PPE", ["AB", "abab!", None])


def test_the_config_names_an_env_file_beside_it_and_the_flag_replaces_that():
    config = {"prompts": ["{{env.SHOP}}"], "providers": ["echo"], "commandLineOptions": {"envPath": "a.env"}}
    write({"s/c.json": json.dumps(config), "s/a.env": "SHOP=tea", "b.env": "SHOP=coffee"})
    assert evaluate("s/c.json").outputs == ["tea"]
    assert evaluate("s/c.json", "--env-file", "b.env").outputs == ["coffee"]


def test_a_ref_starts_from_the_working_folder_and_then_from_the_file_that_it_led_to():
    tests = [{"vars": {"text": "root"}, "assert": [{"$ref": "a.yaml"}]}, {"$ref": "s/parts.yaml#/a~1b%20c"}]
    files = {"s/t.yaml": json.dumps(tests), "s/parts.yaml": "a/b c: {vars: {text: beside}, assert: [$ref: a.yaml]}"}
    files |= {"a.yaml": "{type: equals, value: root}", "s/a.yaml": "{type: equals, value: beside}"}
    done = evaluate(write(files, tests=["s/t.yaml"]))
    assert (done.ends, done.outputs) == ("PP", ["root", "beside"])


def test_scenarios_come_from_a_glob():
    files = {f"s/{name}.yaml": json.dumps([{"config": [case(name)], "tests": [{}]}]) for name in "ab"}
    assert evaluate(write(files, scenarios=["file://s/*.yaml"])).outputs == ["b", "a"]


def test_filters_apply_to_each_scenario_apart_and_must_select_something():
    scenario = {"config": [{"vars": {"text": "s"}}], "tests": [{"description": "a2"}, {"description": "b2"}]}
    config = write(tests=[case("1") | {"description": "a1"}, case("2")], scenarios=[scenario])
    assert evaluate(config, "--filter-first-n", "1").outputs == ["1", "s"]
    nothing = evaluate(config, "--filter-pattern", "zz")  # promptfoo exits 0
    assert nothing.code == 1
    assert "select no test" in nothing.printed


def test_an_unquoted_date_is_an_empty_object_with_a_warning():
    tests = "- vars: {text: 2026-03-01}\n- vars: {text: '2026-03-01'}\n- vars: {text: file://v.yaml}"
    done = evaluate(write({"t.yaml": tests, "v.yaml": "[2026-03-01, 2026-03-01T09:00:00+09:00]"}, tests="t.yaml"))
    midnight = '"2026-03-01T00:00:00.000Z"'
    assert done.outputs == ["[object Object]", "2026-03-01", f"[{midnight},{midnight}]"]
    assert "t.yaml: promptfoo reads an unquoted date" in done.printed


def test_an_emoji_may_be_written_as_two_escapes():
    files = {"t.yaml": json.dumps([case("🍵", "javascript", "output.length === 2")])}
    done = evaluate(write(files, tests="t.yaml"))
    assert (done.ends, done.outputs) == ("P", ["🍵"])


def test_globs_load_in_promptfoo_s_order():
    names = ["z.yaml", "m.json", "a.yaml", "Z.yaml", "9.yaml", "10.yaml", "sub/a.yaml", "sub/deep/c.yaml", "b/x.yaml"]
    config = write({f"t/{name}": json.dumps([case(name)]) for name in names}, tests=["file://t/**/*.{yaml,json}"])
    assert evaluate(config).outputs == names
    assert evaluate(config, "--filter-first-n", "1").outputs == ["z.yaml"]


def test_windows_line_ends_stay_where_promptfoo_keeps_them():
    files = {
        "p.txt": "\ufeffA\r\n{{text}}\r\n",
        "p.md": "B\r\n{{text}}",
        "v.txt": "1\r\n2\r\n",
        "t.csv": '\ufefftext\r\n"3\r\n4"\r\n',
    }
    config = write(files, prompts=["p.txt", "p.md"], tests=[case("file://v.txt"), "file://t.csv"])
    assert evaluate(config).outputs == ["A\n1\r\n2", "B\r\n1\r\n2", "A\n3\r\n4", "B\r\n3\r\n4"]


@pytest.mark.parametrize("data", ["text\n返品".encode("cp932"), "text\ntea".encode("utf-16-le")])
def test_a_file_in_another_encoding_is_refused_where_promptfoo_garbles_it(data):
    Path("t.csv").write_bytes(data)
    done = evaluate(write(tests="t.csv"))
    assert done.code == 1
    assert "t.csv is not UTF-8" in done.printed


def test_a_value_from_a_file_is_trimmed_unless_its_test_is_in_a_listed_file():
    test = case("hello", "equals", "file://want.txt")
    files = {"want.txt": "hello\n", "t.json": json.dumps([test]), "t.yaml": json.dumps([test])}
    ends = [evaluate(write(files, tests=tests)).ends for tests in ([test], "t.json", ["t.json"], "t.yaml")]
    assert ends == ["P", "P", "F", "F"]


def test_a_file_of_vars_is_looked_for_beside_its_test_first():
    tests = json.dumps([{"vars": "a.yaml"}, {"vars": "b.yaml"}])
    files = {"s/t.yaml": tests, "a.yaml": "text: root", "s/a.yaml": "text: beside", "b.yaml": "text: root"}
    assert evaluate(write(files, tests=["s/t.yaml"])).outputs == ["beside", "root"]


def test_a_package_beside_a_script_is_read_again_by_the_next_run():
    files = {"p.py": "from shop.words import WORD\ndef call_api(*_): return {'output': WORD}", "shop/__init__.py": ""}
    for word in ("one", "another"):
        config = write(files | {"shop/words.py": f"WORD = {word!r}"}, providers=["file://p.py"])
        assert evaluate(config).outputs == [word]


def test_the_weight_of_a_set_counts_in_its_metrics():
    group = {"type": "assert-set", "weight": 3, "assert": [{"type": "javascript", "value": "true", "metric": "m"}]}
    [row] = evaluate(write(tests=[{"assert": [{"type": "equals", "value": "z", "metric": "m"}, group]}])).results
    assert row["namedScores"] == {"m": 0.75}


@given(JSON_VALUES)
def test_values_survive_javascript(value):
    assert javascript.same(javascript.call("value => value", value), value)


@given(JSON_VALUES)
def test_yaml_reads_back_what_was_written(value):
    class Quoting(yaml.SafeDumper):
        def represent_str(self, text):
            return self.represent_scalar("tag:yaml.org,2002:str", text, '"')

    Quoting.add_representer(str, Quoting.represent_str)
    assert javascript.same(parse_yaml(yaml.dump(value, Dumper=Quoting), "file"), value)


@given(st.text(st.characters(exclude_characters="{")), JSON_VALUES, st.text("{}[]\"':, a\n"))
def test_an_object_is_found_whatever_follows_it(before, value, after):
    assert next(objects_in(before + json.dumps({"key": value}) + after)) == {"key": value}


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-(10**25), 10**25) | st.floats(-1e300, 1e300) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab019-", max_size=3), inner),
        max_leaves=8,
    ),
    st.sampled_from([0, 2]),
)
def test_values_are_written_as_the_engine_writes_them(value, indent):
    assert javascript.stringify(value, indent) == javascript.call("(x, n) => JSON.stringify(x, null, n)", value, indent)
    assert javascript.as_string(value) == javascript.call("String", value)


def test_without_quickjs_only_javascript_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "quickjs", None)
    javascript.require_engine.cache_clear()
    tests = [case(2.0, "equals", 2), case({"a": [1]}, "contains", "object"), case("x", "python", "output == 'x'")]
    tests += [case("x", "javascript", "true"), case("x", "regex", "x"), case("X", "equals", "{{ text | upper }}")]
    ran = evaluate(
        write(prompts=["{% for turn in range(1) %}{% if text %}{{ text }}{% endif %}{% endfor %}"], tests=tests)
    )
    assert ran.ends == "PPPEEE"
    assert "Warning: test 4: javascript: JavaScript needs quickjs-ng" in ran.printed


def test_a_red_team_block_is_left_out_beside_tests_and_refused_alone():
    ran = evaluate(write(tests=[case("x", "equals", "x")], redteam={"purpose": "A shop"}))
    assert (ran.code, ran.ends, "redteam is not supported and is left out" in ran.printed) == (0, "P", True)
    assert evaluate(write(redteam={"purpose": "A shop"})).code == 1
