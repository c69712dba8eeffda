"""Images: from a set's file to each SDK, the judge, the cache, the saved run and the views."""

import base64
import io
import json
import random
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support.fake_provider import failure

import evalkit as ek

GOOD = '{"reason": "So it is.", "score": 1}'


def picture(seed=0, kind="PNG", size=(120, 90)):
    Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * size[0] * size[1])).save(file := io.BytesIO(), kind)
    return file.getvalue()


CUP, POT = picture(), picture(1, "JPEG")
CUP_64 = base64.b64encode(CUP).decode()
CUP_URL, POT_URL = f"data:image/png;base64,{CUP_64}", f"data:image/jpeg;base64,{base64.b64encode(POT).decode()}"
ITEM = {"id": "cup", "question": "What is this?", "image": "cup.png", "must": ["cup"]}
PARTS = {
    "openai": {"type": "image_url", "image_url": {"url": CUP_URL}},
    "responses": {"type": "input_image", "image_url": CUP_URL},
    "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": CUP_64}},
    "gemini": {"inline_data": {"mime_type": "image/png", "data": CUP_64}},
    "langchain": {"type": "image", "base64": CUP_64, "mime_type": "image/png"},
    "a path": {"type": "image", "image": "cup.png"},
}
FORMS = {"chat": ("openai", {}), "responses": ("openai", {"api": "responses"}), "gemini": ("gemini", {})}


@pytest.fixture(autouse=True)
def files(own_folder, server):
    Path("cup.png").write_bytes(CUP)
    Path("pot.png").write_bytes(POT)  # a JPEG under the wrong name
    server.reply = lambda call: GOOD if "RUBRIC" in str(call.body) else "A cup."


def chat_item(part):
    content = [part, {"type": "text", "text": "What is this?"}]
    return {"id": "cup", "question": [{"role": "user", "content": content}], "must": ["cup"]}


def model_in(form, server, **settings):
    return server.model(FORMS[form][0], **FORMS[form][1], **settings)


def sent(call, turn=-1):
    """Give a turn's images as URLs and its text, taking each only in the form that its API documents."""
    if call.provider == "gemini":
        parts = call.body["contents"][turn]["parts"]
        blobs = [part["inlineData"] for part in parts if "text" not in part]
        images = [(blob.get("mimeType") or blob["mime_type"], base64.urlsafe_b64decode(blob["data"])) for blob in blobs]
        urls = [f"data:{kind};base64,{base64.b64encode(data).decode()}" for kind, data in images]
    elif "input" in call.body:
        parts = call.body["input"][turn]["content"]
        assert {part["type"] for part in parts} == {"input_text", "input_image"}
        urls = [part["image_url"] for part in parts if part["type"] == "input_image"]
    else:
        parts = call.body["messages"][turn]["content"]
        assert {part["type"] for part in parts} == {"text", "image_url"}
        urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return urls, "".join(part.get("text", "") for part in parts)


@pytest.mark.parametrize("form", FORMS)
def test_an_image_in_any_form_reaches_the_app_and_the_judge_in_the_sdks_own(form, server):
    app, judge = model_in(form, server, prompt="Look. {{ question }}"), model_in(form, server)
    for item in (ITEM | {"image": ["cup.png", Path("pot.png")]}, *map(chat_item, PARTS.values())):
        server.calls.clear()
        run = ek.run_eval(app, [item], checks=[ek.judge("It answers {{ question }}", judge)], cache=False)
        assert run.ok.all(), run.reason[0]
        asked, judged = map(sent, server.calls)
        urls = [CUP_URL, POT_URL] if "image" in item else [CUP_URL]
        assert asked == (urls, "Look. What is this?")
        assert judged[0] == urls
        assert "What is this?" in judged[1]
        assert len(judged[1]) < 1500


@pytest.mark.parametrize("form", FORMS)
def test_an_image_stays_in_its_turn_of_a_conversation_and_outlasts_a_tool_call(form, server):
    for item in (ITEM, chat_item(PARTS["anthropic"])):
        run = ek.run_eval(ek.converse(model_in(form, server), lambda messages: "Sure?", turns=2), [item], cache=False)
        assert run.ok.all(), run.reason[0]
        assert sent(server.calls[-1], 0) == ([CUP_URL], "What is this?")
        assert str(server.calls[-1].body).count("image/png") == 1
    call = {"id": "1", "type": "function", "function": {"name": "zoom", "arguments": "{}"}}
    item["question"] += [{"role": "assistant", "content": "", "tool_calls": [call]}]
    item["question"] += [{"role": "tool", "tool_call_id": "1", "content": "Done."}, {"role": "user", "content": "So?"}]
    assert ek.run_eval(model_in(form, server), [item]).ok.all()
    assert sent(server.calls[-1], 0) == ([CUP_URL], "What is this?")


def test_a_web_image_is_left_for_the_provider_to_fetch(server):
    url = f"{server.url}/cup.png?size=2"
    for form in ("chat", "gemini"):
        assert ek.run_eval(model_in(form, server), [ITEM | {"image": url}]).ok.all()
    assert sent(server.calls[0])[0] == [url]
    assert sorted(server.calls[1].body["contents"][0]["parts"][0]["fileData"].values()) == [url, "image/png"]
    assert len(server.calls) == 2


def test_a_function_judge_gets_the_images_or_is_told_that_it_lacks_them_and_pairwise_shows_them(server):
    seen = []

    def sighted(prompt, images):
        seen.append(images)
        return GOOD

    checks = [ek.judge("Right?", sighted), ek.judge("Right?", lambda prompt: seen.append(prompt) or GOOD)]
    old, new = (ek.run_eval({"cup": text}, [chat_item(PARTS["openai"])], checks=checks) for text in ("A cup", "cup"))
    assert seen[0] == [CUP_URL]
    assert "an image, which you are not shown" in seen[1]
    assert CUP_64[:99] not in seen[1]
    server.reply = lambda call: '{"reason": "Alike.", "winner": "tie"}'
    assert ek.judging.pairwise(old, new, server.model()).ties == 1
    assert [sent(call)[0] for call in server.calls] == [[CUP_URL]] * 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (ITEM | {"image": "lost.png"}, "Cannot read lost.png"),
        (ITEM | {"image": "page.png"}, "page.png is not a PNG, JPEG"),
        (ITEM | {"image": "."}, "Cannot read"),
        (ITEM | {"image": {"bytes": b"1"}}, "holds a path"),
        (chat_item({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAA"}}), "in the chat is not"),
    ],
    ids=range(5),
)
def test_a_missing_file_or_one_that_is_no_image_is_refused_before_any_call(bad, message, server):
    Path("page.png").write_text("<html>Not found</html>")
    for source in (server.model(), lambda item: pytest.fail("called")):
        with pytest.raises(ek.EvalkitError, match=f"Item 'bad'.*{message}"):
            ek.run_eval(source, [ITEM, bad | {"id": "bad"}])
    assert not server.calls


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "yaml"])
def test_paths_follow_the_sets_file(suffix, server, monkeypatch):
    Path("evals/photos").mkdir(parents=True)
    shutil.move("cup.png", "evals/photos")
    items = [ITEM | {"image": ["evals/photos/cup.png", "pot.png"]}, ITEM | {"id": "2", "image": "evals/photos/cup.png"}]
    items.append(chat_item({"type": "image_url", "image_url": {"url": "evals/photos/cup.png"}}) | {"id": "3"})
    for _ in range(2):
        ek.save_set(items, f"evals/set.{suffix}")
    assert not list(Path("evals").glob("*.bak*"))
    assert ek.load_set(Path(f"evals/set.{suffix}").absolute()) == items
    here = ek.run_eval(server.model(), items)
    monkeypatch.chdir("evals")
    there = ek.load_set(f"set.{suffix}")
    assert there[1]["image"] == "photos/cup.png"
    assert set(ek.compare(here, ek.run_eval(server.model(), there)).table.change) == {"unchanged"}


def test_the_cache_and_the_pairing_follow_the_content_and_not_the_name(server):
    first = ek.run_eval(server.model(), [ITEM], name="first")
    shutil.copy("cup.png", "renamed.png")
    renamed = ek.run_eval(server.model(), [ITEM | {"image": "renamed.png"}])
    assert (len(server.calls), ek.compare(first, renamed).table.change[0]) == (1, "unchanged")
    Path("cup.png").write_bytes(POT)
    changed = ek.run_eval(server.model(), [ITEM])
    assert (len(server.calls), ek.compare(first, changed).table.change[0]) == (2, "edited")
    assert ek.load_run("first").item_hash[0] == first.item_hash[0]
    assert ek.challenge(first, server.model(), [ITEM]).comparison.table.change[0] == "edited"
    assert "another image" in ek.run_eval(first, [ITEM]).error[0]


def test_a_run_keeps_no_bytes_and_a_function_gets_the_item_as_it_was(server):
    item = chat_item(PARTS["openai"])

    def app(given):
        assert given == item
        return [*given["question"], {"role": "assistant", "content": "A cup."}]

    for source in (app, server.model(system="Hi {{ id }}")):
        ek.save_run(run := ek.run_eval(source, [item]), "run.jsonl")
        assert run.ok.all()
        assert Path("run.jsonl").stat().st_size < 3000
        assert Path(run.image[0]).read_bytes() == CUP
        assert ek.run_eval(ek.load_run("run.jsonl"), [item]).ok.all()
    assert not any(CUP_64[:99].encode() in file.read_bytes() for file in Path(".evalkit").glob("store*"))


def test_an_image_is_priced_as_an_image_and_not_as_its_base64(server):
    Path("cup.png").write_bytes(picture(size=(400, 300)))
    assert 0.0005 < ek.dry_run(server.model(price={"input": 1, "output": 0}), [ITEM]).cost < 0.003


def test_the_views_show_a_small_picture_only_of_the_image_that_the_run_saw():
    Path("cup.png").write_bytes(picture(7, "JPEG", (1600, 1200)))
    items = [ITEM, ITEM | {"id": "pot", "image": "pot.png"}, chat_item(PARTS["openai"]) | {"id": "chat"}]
    old, new = (ek.run_eval(lambda item, text=text: text, items) for text in ("A cup.", "A hat."))
    Path("pot.png").write_bytes(CUP)
    page = ek.report(ek.gate(new, old), path="report.html").read_text("utf-8")
    assert "changed since the run" in page
    assert "img-src data:" in page
    widgets = [ek.widgets.compare(old, new), ek.widgets.label(new[:1])]
    for text, count in zip([page, *(json.dumps(widget.get_state()) for widget in widgets)], (2, 2, 1), strict=True):
        found = re.findall(r"<img [^>]*data:image/webp;base64,([\w+/=]+)", text)
        assert len(found) == count
        assert all(Image.open(io.BytesIO(base64.b64decode(one))).width <= 320 for one in found)


def test_recorded_answers_to_one_question_are_told_apart_by_their_images():
    Path("evals").mkdir()
    for name in ("cup.png", "pot.png"):
        shutil.copy(name, "evals")
    Path("evals/set.csv").write_text("question,image,must\nWhat?,cup.png,cup\nWhat?,pot.png,pot\n")
    Path("answers.csv").write_text("question,image,answer\nWhat?,pot.png,A pot.\nWhat?,cup.png,A cup.\n")
    assert ek.run_eval(ek.load_answers("answers.csv"), ek.load_set("evals/set.csv")).ok.all()


def chats_from_elsewhere():
    from google.genai import types

    asked = types.UserContent([types.Part.from_bytes(data=CUP, mime_type="image/png"), "What is this?"])
    turns = [types.UserContent("Hello."), types.ModelContent("Hi."), asked]
    yield [turn.to_json_dict() for turn in turns]
    yield [turn.model_dump() for turn in turns]
    yield [
        {"role": "user", "content": [{"type": "input_text", "text": "Hello."}]},
        {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Hi."}]},
        {"role": "user", "content": [PARTS["responses"], {"type": "input_text", "text": "What is this?"}]},
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_chat_of_geminis_or_of_the_responses_api_reaches_any_model_whole(form, server):
    for chat in chats_from_elsewhere():
        for prompt in (None, "{{ question }}"):
            run = ek.run_eval(model_in(form, server, prompt=prompt), [{"question": chat, "must": "cup"}], cache=False)
            assert run.ok.all(), run.error[0]
            assert sent(server.calls[-1]) == ([CUP_URL], "What is this?")
            said = ({"role": "assistant", "content": "Hi."}, {"parts": [{"text": "Hi."}], "role": "model"})
            body = server.calls[-1].body
            assert (body.get("messages") or body.get("input") or body["contents"])[1] in said


def test_an_image_that_the_judges_model_refuses_leaves_its_schema_on(server):
    Path("odd.gif").write_bytes(picture(kind="GIF"))
    server.reply = lambda call: failure(400, "Unsupported MIME type") if "image/gif" in str(call.body) else GOOD
    items = [ITEM | {"id": name, "image": name} for name in ("odd.gif", "cup.png")]
    run = ek.run_eval(lambda item: "A cup.", items, checks=[ek.judge("Right?", server.model("gemini"))], concurrency=1)
    assert list(run.ok) == [False, True]
    assert "responseJsonSchema" in server.calls[-1].body["generationConfig"]


@pytest.mark.parametrize("column", ["images", "image_path", "写真"])
@pytest.mark.parametrize("cell", ["cup.png", ["cup.png"]])
def test_image_files_under_another_name_are_refused_before_a_model_answers_blind(column, cell, server):
    Path("set.json").write_text(json.dumps([{"question": "What is this?", column: cell, "must": "cup"}]))
    items = ek.load_set("set.json")
    with pytest.raises(ek.EvalkitError, match=re.escape(f"columns={ {column: 'image'} }")):
        ek.run_eval(server.model(), items)
    assert not server.calls
    assert ek.run_eval(lambda item: str(item[column]), items).ok.all()
    assert ek.run_eval(server.model(), ek.load_set("set.json", columns={column: "image"})).ok.all()
    assert sent(server.calls[0]) == ([CUP_URL], "What is this?")
