"""promptfoo configs against the loopback server, and their results as ordinary runs."""

import json
import os
from pathlib import Path

import pytest
from aiohttp import web
from support import ROOT
from support.fake_provider import KEY, Say, failure
from support.promptfoo_helpers import case, evaluate, write

import evalkit as ek

PASSING = '{"reason": "Fine.", "pass": true, "score": 0.9}'


@pytest.fixture
def openai(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return server


def classifier(server, limit=0.001, **changes):
    def reply(call):
        if call.body["model"] == "grader":
            return PASSING
        return Say(json.dumps({"category": "billing" if "charged" in call.text else "other"}), input=100, output=10)

    server.reply = reply
    own = [
        {"type": "llm-rubric", "value": "Names a category", "threshold": 0.8, "provider": "openai:chat:grader"},
        {"type": "javascript", "value": "JSON.parse(output).category === 'billing'"},
        {"type": "cost", "threshold": limit},
    ]
    config = {
        "prompts": ["file://prompt.txt"],
        "providers": [{"id": "openai:gpt-4.1-mini", "config": {"temperature": 0}}],
        "defaultTest": {"assert": [{"type": "is-json"}]},
        "tests": [{"vars": {"text": text}, "assert": own} for text in ("I was charged twice", "Where is my tea?")],
    }
    return write({"prompt.txt": "Classify: {{text}}\n"}, **config | changes)


def test_a_classifier_with_a_grader_and_a_cost_limit(openai):
    done = evaluate(classifier(openai))
    assert (done.code, done.ends, [row["score"] for row in done.results]) == (100, "PF", [0.975, 0.725])
    asked = {"model": "gpt-4.1-mini", "max_tokens": 1024, "temperature": 0}
    assert asked | {"messages": [{"role": "user", "content": "Classify: I was charged twice"}]} in [
        call.body for call in openai.calls
    ]
    usage = done.stats["tokenUsage"]
    assert (usage["prompt"], usage["total"], usage["numRequests"]) == (200, 220, 2)
    assert sum(row["cost"] for row in done.results) == pytest.approx(2 * 56e-6)
    parts = done.results[1]["gradingResult"]["componentResults"]
    assert [(part["assertion"]["type"], part["pass"]) for part in parts] == [
        ("is-json", True),
        ("llm-rubric", True),
        ("javascript", False),
        ("cost", True),
    ]


def test_a_cache_hit_is_free_and_still_fails_the_cost_limit(openai):
    config = classifier(openai, limit=1e-6)
    first, again = evaluate(config), evaluate(config)
    assert first.ends == again.ends == "FF"
    assert len(openai.calls) == 4
    usage, row = again.stats["tokenUsage"], again.results[0]
    assert (usage["cached"], usage["prompt"], row["cost"], row["response"]["cached"]) == (220, 0, 0, True)
    evaluate(config, "--no-cache")
    assert len(openai.calls) == 8
    evaluate(config, "--repeat", "2")
    assert len(openai.calls) == 12


def test_a_rubric_is_skipped_only_when_it_could_not_change_the_verdict(openai):
    done = evaluate(classifier(openai), "--skip-rubric-on-failure", "--no-cache")
    assert (done.ends, len(openai.calls)) == ("PF", 3)
    lenient = classifier(openai, defaultTest={"threshold": 0.6})
    assert (evaluate(lenient, "--skip-rubric-on-failure", "--no-cache").ends, len(openai.calls)) == ("PP", 7)


def test_the_grader_flag_an_env_file_and_the_exit_code_setting(server):
    server.reply = lambda call: '{"pass": false}'
    Path("ci.env").write_text(f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={server.url}\nPROMPTFOO_FAILED_TEST_EXIT_CODE=7")
    config = write(tests=[case("Hello", "llm-rubric", "Is rude")])
    assert evaluate(config, "--env-file", "ci.env").code == 7
    evaluate(config, "--env-file", "ci.env", "--grader", "openai:mine")
    assert [call.body["model"] for call in server.calls] == ["gpt-6-sol", "mine"]
    assert "Is rude" in server.calls[0].text
    assert "OPENAI_API_KEY" not in os.environ


def test_a_grader_that_changed_version_grades_each_column_again(openai):
    openai.reply = lambda call: PASSING
    prompts, rubric = ["A {{text}}", "B {{text}}"], {"assert": [{"type": "llm-rubric", "value": "Fine"}]}
    assert evaluate(write(prompts=prompts, defaultTest=rubric, tests=[case("1")])).ends == "PP"
    openai.version, openai.reply = "served-2", lambda call: json.dumps({"pass": "A " in call.text})
    assert evaluate(write(prompts=prompts, defaultTest=rubric, tests=[case("1"), case("2")])).ends == "PFPF"


@pytest.mark.parametrize(
    ("name", "config", "path", "sent"),
    [
        ("openai:gpt-5-mini", {"temperature": 1}, "/chat/completions", {"temperature": None, "max_tokens": None}),
        ("openai:gpt-6-sol", {"reasoning_effort": "low"}, "/responses", {"reasoning": {"effort": "low"}}),
        ("openai:responses:a", {}, "/responses", {"max_output_tokens": 1024, "temperature": 0}),
        ("openai:chat:a", {"seed": 1, "passthrough": {"z": 2}}, "/chat/completions", {"seed": 1, "z": 2}),
        ("anthropic:messages:claude-haiku-4-5", {"max_tokens": 5}, "/v1/chat/completions", {"max_tokens": 5}),
        ("ollama:chat:llama3:8b", {"num_predict": 4}, "/v1/chat/completions", {"model": "llama3:8b", "max_tokens": 4}),
        ("groq:a/b", {}, "/chat/completions", {"model": "a/b"}),
        ("google:gemini-a", {"topK": 2}, "/v1beta/models/gemini-a:generateContent", {"generationConfig": {"topK": 2}}),
        (
            "google:gemini-2.5-pro",
            {"temperature": 1, "apiVersion": "v1"},
            "/v1/models/gemini-2.5-pro:generateContent",
            {"generationConfig": {}},
        ),
        ("vertex:gemini-a", {"maxOutputTokens": 7}, ":generateContent", {"generationConfig": {"maxOutputTokens": 7}}),
    ],
)
def test_hosted_providers(name, config, path, sent, server):
    provider = {"id": name, "config": {"apiBaseUrl": server.url, "apiKey": KEY, **config}}
    done = evaluate(write(providers=[provider], tests=[case("hi", "equals", "echo hi")]))
    [call] = server.calls
    assert done.code == 0
    assert call.path.endswith(path)
    assert {key: call.body.get(key) for key in sent} == sent
    assert KEY in str(call.headers)
    assert KEY not in Path("results.json").read_text() + done.printed


def test_a_grader_s_key_stays_out_of_the_results(server):
    server.reply = lambda call: PASSING
    grader = {
        "id": "openai:a",
        "config": {"apiBaseUrl": server.url, "apiKey": "abc", "headers": {"X-Own": "own-value"}},
    }
    tests = [
        case("a", "llm-rubric", "Fine", provider=grader),
        case("b", "llm-rubric", "Fine") | {"options": {"provider": grader}},
    ]
    assert evaluate(write(tests=tests)).ends == "PP"
    assert not any(secret in Path("results.json").read_text() for secret in ("abc", "own-value"))


def test_openai_s_key_goes_to_no_other_host(openai, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", openai.url)
    assert evaluate(write(providers=["ollama:a"], tests=[case("hi")])).code == 0
    assert KEY not in str(openai.calls[0].headers)
    assert (
        evaluate(write(providers=[{"id": "xai:a", "config": {"apiBaseUrl": openai.url, "apiKeyEnvar": "NO_KEY"}}])).code
        == 1
    )


def test_replies_that_are_cut_off_empty_refused_or_structured_are_graded(openai):
    replies = {"cut": Say("half", "length"), "empty": Say(""), "no": Say(None, "refusal"), "json": Say('{"a": 1}')}
    openai.reply = lambda call: replies.get(call.text) or failure(400)
    schema = {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}}
    tests = [
        *map(case, ["cut", "empty", "no", "bad"]),
        case("json"),
        case("cut", "cost", threshold=1),
    ]
    done = evaluate(write(providers=[{"id": "openai:unpriced", "config": schema}], tests=tests))
    assert (done.ends, done.outputs) == ("PPPEPE", ["half", "", "No.", None, {"a": 1}, None])


CALL = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
RESPONSES_CALL = {"type": "function_call", "call_id": "1", "name": "weather", "arguments": "[]"}


def chat(content, ending="stop", **more):
    return {"choices": [{"message": {"content": content, **more}, "finish_reason": ending}]}


def said(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


def gemini(*parts, ending="STOP"):
    return {"candidates": [{"content": {"parts": parts}, "finishReason": ending}]}


@pytest.mark.parametrize(
    ("name", "config", "table"),
    [
        (
            "openai:chat:a",
            {},
            [
                (chat("A", reasoning="hm"), "Thinking: hm\n\nA"),
                (chat("A", reasoning_content="hm"), "Thinking: hm\n\nA"),
                (chat(None, tool_calls=[CALL]), [CALL]),
                (chat("A", tool_calls=[CALL]), {"content": "A", "tool_calls": [CALL]}),
                (chat(None, refusal="NO"), "NO"),
                (chat("Part", "content_filter"), "Part"),
                (chat(None, "content_filter"), "Content filtered by provider"),
                (chat(None), None),
            ],
        ),
        ("deepseek:a", {"showThinking": False}, [(chat("A", reasoning_content="hm"), "A")]),
        (
            "openrouter:a/b",
            {},
            [(chat("", reasoning="hm"), None), (chat("A", tool_calls=[CALL]), [CALL]), (chat(""), None)],
        ),
        ("mistral:a", {}, [(chat("A", reasoning="hm"), "A")]),
        ("ollama:chat:a", {}, [(chat("A", reasoning="hm"), "Thinking: hm\n\nA"), (chat("", reasoning="hm"), None)]),
        (
            "openai:responses:a",
            {},
            [
                (
                    {"output": [{"type": "reasoning", "summary": [{"text": "hm"}]}, said("A"), said("B")]},
                    "Reasoning: hm\nA\nB",
                ),
                ({"output": [RESPONSES_CALL]}, json.dumps(RESPONSES_CALL, separators=(",", ":"))),
                ({"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "NO"}]}]}, "NO"),
            ],
        ),
        (
            "google:gemini-a",
            {"responseSchema": {"type": "object"}},
            [
                (gemini({"text": "hm", "thought": True}, {"text": "A"}), "hmA"),
                (gemini({"text": "A"}, ending="OTHER"), "A"),
                (gemini({"text": "A"}, ending="SAFETY"), None),
                (gemini({"text": ""}), None),
                ({"promptFeedback": {"blockReason": "SAFETY"}}, None),
            ],
        ),
    ],
)
def test_each_host_s_replies_are_read_as_promptfoo_reads_them(name, config, table, server):
    server.reply = lambda call: web.json_response(table[int(call.text)][0])
    provider = {"id": name, "config": {"apiBaseUrl": server.url, "apiKey": KEY, **config}}
    path = write(providers=[provider], tests=[case(str(number)) for number in range(len(table))])
    for _ in ("live", "cached"):
        done = evaluate(path)
        assert done.outputs == [output for _, output in table]
        assert done.ends == "".join("E" if output is None else "P" for _, output in table)


def test_scripts_see_how_a_reply_ended(openai):
    openai.reply = lambda call: Say("half", call.text)
    codes = {"length": "finishReason === 'length'", "refusal": "isRefusal"}
    tests = [case(ending, "javascript", f"context.providerResponse.{code}") for ending, code in codes.items()]
    assert evaluate(write(providers=["openai:a"], tests=tests)).ends == "PP"


def test_a_config_and_a_model_do_not_read_each_other_s_cache_entries(openai):
    assert evaluate(write(providers=["openai:gpt-5-mini"], tests=[case("hi", "equals", "echo hi")])).ends == "P"
    model = ek.Model("openai:gpt-5-mini", extra_body={})
    assert ek.run_eval(model, [{"question": "hi", "must": "hi"}])["answer"][0] == "echo hi"


def test_tokens_and_requests_count_every_reply_that_was_paid_for(openai):
    openai.reply = lambda call: failure(400) if call.text == "bad" else Say(None if call.text == "none" else "No JSON")
    tests = [
        case("bad"),
        case("none"),
        case("a") | {"options": {"transform": "output.a.b"}},
        case("b") | {"providerOutput": "canned"},
        case("c", "llm-rubric", "Is polite"),
    ]
    done = evaluate(write(providers=["openai:a"], tests=tests))
    usage = done.stats["tokenUsage"]
    assert (done.ends, usage["numRequests"], usage["total"]) == ("EEEPF", 4, 45)


def test_gemini_s_thoughts_are_not_completion_tokens(server):
    server.reply = lambda call: Say("A", thinking=3)
    provider = {"id": "google:gemini-a", "config": {"apiBaseUrl": server.url, "apiKey": KEY}}
    usage = evaluate(write(providers=[provider], tests=[case("a")])).stats["tokenUsage"]
    assert (usage["completion"], usage["total"]) == (5, 18)


def test_a_refused_key_stops_the_run(openai, monkeypatch):
    monkeypatch.setenv("PROMPTFOO_PASS_RATE_THRESHOLD", "0")
    openai.reply = lambda call: failure(401)
    tests = [*map(case, "abcdefgh"), case("i") | {"providers": ["openai:a"]}]
    tests[0] = case("a", "is-json")
    done = evaluate(config := write(providers=["openai:a", "openai:b"], tests=tests), "-j", "1")
    assert (done.code, done.ends, len(openai.calls)) == (100, "E" * 17, 1)
    with pytest.raises(ek.RunStopped) as stopped:
        ek.promptfoo.run(config)
    assert len(stopped.value.run) == 17


def test_http_services(server):
    server.reply = lambda call: web.json_response({"got": call.body}, status=400 if "bad" in call.path else 200)
    post = {"method": "POST", "body": {"q": "{{prompt}}", "o": "{{o | dump}}"}, "headers": {"Authorization": KEY}}
    providers = [
        {"id": "http", "config": {"url": server.url, "maxRetries": 0, **post}},
        {"id": server.url + "/a", "config": {**post, "transformResponse": "json.got.q"}},
        {
            "id": server.url + "/bad",
            "config": {**post, "transformResponse": "(json, text, {response}) => response.status"},
        },
        {"id": server.url + "/bad", "config": {**post, "transformResponse": "({error: context.response.status})"}},
    ]
    config = write(providers=providers, tests=[{"vars": {"text": 'a "b"', "o": {"k": 1}}}])
    for _ in range(2):
        assert evaluate(config).outputs == [{"got": {"q": 'a "b"', "o": {"k": 1}}}, 'a "b"', 400, None]
    assert len(server.calls) == 4 + 2  # only the bad responses are asked for again
    assert KEY not in Path("results.json").read_text()


def test_the_course_config_opens_in_compare_and_blocks_the_gate():
    frame = ek.promptfoo.run(ROOT / "data/promptfoo/promptfooconfig.yaml")
    current, shorter = (frame[frame.run == f"{name} @ simulation"] for name in ("current", "shorter"))
    assert sorted(ek.compare(current, shorter).regressed) == ["cracked-cup", "shipping-fee", "wrong-size"]
    assert ek.gate(current).passed
    assert not ek.gate(shorter).passed
    assert not ek.gate(shorter, current).passed
    assert shorter["score_assert_queue"].mean() == 0.75
    assert (frame["judge_cost"] > 0).all()
    assert ek.load_run("shorter @ simulation")["ok"].tolist() == shorter["ok"].tolist()
    ek.widgets.compare(frame)


def test_runs_pair_up_after_a_prompt_is_edited_and_the_tests_are_reordered():
    tests = [
        case("a", "contains", "a!"),
        case("a", "contains", "a"),
        case(["b", "c"], "contains", "b"),
        case("d"),
        case("d"),
    ]
    tests[0] |= {"metadata": {"id": 1, "must": "x", "tier": "smoke"}}
    before = ek.promptfoo.run(write(prompts=["{{text}}!"], tests=tests))
    after = ek.promptfoo.run(write(prompts=["{{text}}?"], tests=tests[::-1]))
    comparison = ek.compare(before, after)
    assert (comparison.n, comparison.regressed) == (6, [before["id"][0]])
    assert all(note.startswith("Changed since the baseline") for note in comparison.notes)
    assert len(ek.promptfoo.run("promptfooconfig.yaml", filter_metadata="tier=smoke", repeats=3)) == 3


def test_a_known_failure_does_not_excuse_a_second_assertion():
    tests = [{"vars": {"text": "a"}, "assert": [{"type": "contains", "value": word} for word in ("x", "!")]}]
    tests.append({"vars": {"text": "b"}, "assert": [{"type": "contains", "value": "b"}]})
    before, after = (ek.promptfoo.run(write(prompts=[prompt], tests=tests)) for prompt in ("{{text}}!", "{{text}}"))
    assert ek.gate(before, before).passed
    assert not ek.gate(after, before).passed


def test_run_warns_of_what_is_unsupported():
    with pytest.warns(UserWarning, match="test 1: the assertion type 'similar'"):
        frame = ek.promptfoo.run(write(tests=[case("a", "similar", "a")]))
    assert not frame["ok"].any()
    assert "similar" in frame["error"][0]
