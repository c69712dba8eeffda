import json
from pathlib import Path

import evalkit as ek


def run(prompt, provider):
    test = {"assert": [{"type": "contains", "value": "echo"}]}
    Path("config.json").write_text(json.dumps({"prompts": [prompt], "providers": [provider], "tests": [test]}))
    return ek.promptfoo.run("config.json")


def test_a_text_prompt_for_anthropic_is_trimmed_and_one_with_roles_is_not_sent(server):
    provider = {"id": "anthropic:messages:claude-haiku-4-5", "config": {"apiBaseUrl": server.url, "apiKey": "made-up"}}
    assert run("Oolong?\n\n  Be short.", provider).ok.all()
    assert "system: is not supported" in run("Hello\n  system: Sell tea.", provider).error[0]
    assert [call.body["messages"] for call in server.calls] == [[{"role": "user", "content": "Oolong?\nBe short."}]]
