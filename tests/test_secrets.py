"""No secret, and no whole card number, reaches a file that the kit writes."""

import json
import random
import string
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from support import promptfoo_helpers
from support.fake_provider import Say

import evalkit as ek
from evalkit.engine.analysis._baseline import next_baseline
from evalkit.engine.utils import secrets

# Each {} is a run of random letters and digits, by which a leak is found however it was escaped, cut or folded.
SHAPES = {
    "OPENAI_API_KEY_2": "sk-proj-{}{}",
    "DB_PASSWORD": "{}-p!",
    "SIGNING_KEY": "-----BEGIN PRIVATE KEY-----\n{}+{}/\n{}{}==\n-----END PRIVATE KEY-----",
    "SESSION_COOKIE": "sid={}{}; csrf={}; theme=dark",
    "ADMIN_PASSPHRASE": "{} horse battery staple",
    "AUTHORIZATION_HEADER": "Bearer {}.{}",
    "PGPASSWORD": "\"{}\\'{}&<é",
    "secretForTheShop": "合言葉{}　{}",
    "DB_PASS": "{}#{}",
    "GITHUB_PAT": "ghp_{}{}{}",
    "DATABASE_URL": "postgresql+psycopg://app:{}%40{}@db.example:5432/shop",
    "REDIS_URL": "rediss://:{}@{}@cache.example",
    "WAREHOUSE": "jdbc:mysql://db.example/shop?user=app&password={}",
    "CONNECTION_STRING": "Server=db.example;User Id=app;Password={};",
}
REPORTS = ("md", "xml", "html", "xlsx")


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_markers", {})
    monkeypatch.setattr(secrets, "_pieces", {})


def plant(dice, monkeypatch):
    """Set a variable of each shape. Give their values, and the random runs in them."""
    values, runs = {}, []
    for name, shape in SHAPES.items():
        own = ["7" + "".join(dice.choices(string.ascii_letters + string.digits, k=9)) for _ in range(shape.count("{}"))]
        values[name] = shape.format(*own)
        monkeypatch.setenv(name, values[name])
        runs += own
    return values, runs


def written_files():
    found = {}
    for path in filter(Path.is_file, Path().rglob("*")):
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                found[str(path)] = b"".join(map(archive.read, archive.namelist()))
        else:
            found[str(path)] = path.read_bytes()
    return found


def leaks(needles):
    files = written_files()
    return [(name, needle) for name in files for needle in needles if needle.lower().encode() in files[name].lower()]


def everywhere(text):
    call = {"id": "1", "type": "function", "function": {"name": "get", "arguments": json.dumps({"q": text})}}
    messages = [
        {"role": "user", "content": text},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": json.dumps({"found": text})},
        {"role": "assistant", "content": text},
    ]
    parts = {"sources": [{"id": text, "text": text}], "metadata": {text: [text]}, "reasoning": text}
    return ek.Reply(text, messages=messages, served_model=text, **parts)


@pytest.mark.parametrize("seed", range(3))
def test_no_file_holds_a_secret_from_any_part_of_a_reply(seed, monkeypatch, server):
    dice = random.Random(seed)
    values, runs = plant(dice, monkeypatch)
    said = {}
    for name, value in values.items():
        for how, form in {"plain": value, "json": json.dumps(value), "url": quote(value, safe="")}.items():
            said[f"{name} {how}"] = f"{'word ' * dice.randrange(45)}{form} is it"
    said["a piece"] = f"It ends in {values['GITHUB_PAT'][dice.randrange(4, 15) :]}."
    said["one line"] = values["SIGNING_KEY"].split("\n")[2]
    said["wrapped"] = values["SIGNING_KEY"].replace("\n", " ")
    items = [{"id": key, "question": key, "must": "sorry", "expected": "5"} for key in said]

    def quoting(answer, item):
        return ek.Outcome(False, reason=f"It said {answer!r}")

    def crashing(item):
        raise KeyError(said[item["id"]])

    def calling(call):
        return Say(said[call.text], tools=[{"name": "get", "arguments": {"q": said[call.text]}}])

    server.reply, server.version = calling, values["DB_PASSWORD"]
    checks = [quoting, "equals", "json", "number"]
    old = ek.run_eval(dict.fromkeys(said, "sorry"), items)
    sources = [lambda item: everywhere(said[item["id"]]), crashing, server.model(["openai", "gemini"][seed % 2])]
    for number, source in enumerate(sources):
        run = ek.run_eval(source, items, checks=checks, retries=0, metadata={"note": values["DB_PASSWORD"]})
        ek.save_run(run, f"run{number}.jsonl")
        ek.save_run(next_baseline(ek.compare(old, run)), f"baseline{number}.jsonl")
        for suffix in REPORTS:
            ek.report(run, old, path=f"report{number}.{suffix}")
    for text in said.values():
        ek.monitor.Logger("log.jsonl").log(text, everywhere(text), error=KeyError(text), user={text: [text]})
    assert len(ek.list_cache()) == len(items)
    assert len(written_files()) >= 20
    assert not leaks(runs)


def test_promptfoo_results_hold_no_secret(monkeypatch, server):
    values, runs = plant(random.Random(0), monkeypatch)
    server.reply = lambda call: f"It is {values[call.text]}"
    provider = {"id": "openai:chat:m", "config": {"apiBaseUrl": f"{server.url}/v1", "apiKey": "made-up-1"}}
    tests = [{"vars": {"name": name}, "assert": [{"type": "equals", "value": "no"}]} for name in values]
    config = promptfoo_helpers.write(providers=[provider], prompts=["{{name}}"], tests=tests)
    promptfoo_helpers.evaluate(config, "-o", "results.jsonl")
    assert all("[hidden:" in line for line in Path("results.jsonl").read_text("utf-8").splitlines())
    assert not leaks(runs)


def test_a_stored_answer_is_graded_again_as_it_was_said(monkeypatch):
    values, _ = plant(random.Random(0), monkeypatch)
    items = [{"id": name, "question": "?"} for name in values]

    def as_said(answer, item):
        return answer == values[item["id"]]

    run = ek.run_eval(lambda item: values[item["id"]], items, checks=[as_said], name="leaky")
    ek.save_run(run, "run.jsonl")
    for stored in (run, ek.load_run("run.jsonl"), ek.load_run("leaky")):
        assert stored["answer"].str.contains("[hidden:", regex=False).all()
        assert ek.run_eval(stored, items, checks=[as_said])["ok"].all()


@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits + "-_+/$!", "0123456789abcdef", "bcdfghjkq"])
def test_no_file_holds_a_long_piece_of_a_secret_and_each_can_be_put_back(alphabet, monkeypatch):
    dice = random.Random(0)
    key = "".join(dice.choices(alphabet, k=60))
    monkeypatch.setenv("SHOP_API_KEY", key)
    said = {}
    for number in range(200):
        start = dice.randrange(49)
        piece = key[start : dice.randint(start + 12, 60)]
        before = "so " * dice.randrange(25) + dice.choice(["", "\n", "\b", "\f", '"', "鍵は", "key="])
        said[str(number)] = before + dice.choice([piece, piece.lower()]) + dice.choice(["", " it is", "…"])
    items = [{"id": name, "question": "?", "expected": "no"} for name in said]

    def as_said(answer, item):
        return answer == said[item["id"]]

    checks = ["equals", ek.rules.regex(r"[\w+/$!-]{12,}", absent=True)]
    run = ek.run_eval(lambda item: everywhere(said[item["id"]]), items, checks=checks, name="leaky")
    ek.save_run(run, "run.jsonl")
    for suffix in REPORTS:
        ek.report(run, path=f"report.{suffix}")
    pieces = [key[start : start + 12] for start in range(49)]
    assert not leaks([piece for piece in pieces if not piece.isdecimal()])
    for stored in (run, ek.load_run("run.jsonl"), ek.load_run("leaky")):
        assert ek.run_eval(stored, items, checks=[as_said])["ok"].all()
    for name in list(said)[:20]:  # alone, with no other cell to give its column away
        assert "[hidden" in ek.run_eval({name: said[name]}, [items[int(name)]], checks=["equals"])["answer"][0]
    monkeypatch.delenv("SHOP_API_KEY")
    monkeypatch.setattr(secrets, "_markers", {})
    monkeypatch.setattr(secrets, "_pieces", {})
    assert len([json.loads(cell) for cell in ek.load_run("leaky")["messages"]]) == len(said)


def test_a_reason_that_is_cut_inside_a_short_password_keeps_none_of_it(monkeypatch):
    monkeypatch.setenv("DB_PASS", "Zq8Xv#2mN")
    answers = {length: "a" * length + " Zq8Xv#2mN and more" for length in range(100)}
    run = ek.run_eval(answers, [{"id": key, "question": "?", "expected": "no"} for key in answers], checks=["equals"])
    assert run["reason"].str.contains("…").any()
    assert not run["reason"].str.contains(" Z").any()


def test_the_words_in_a_secret_and_the_rest_of_an_address_stay(monkeypatch):
    monkeypatch.setenv("APP_SECRET", "Internationalization-of-the-development-team-7Qx9")
    monkeypatch.setenv("DATABASE_URL", "postgres://teashop_app:postgres@db1.teashop.example:5432/orders")
    monkeypatch.setenv("HELP_URL", "https://teashop.example:8443/help?to=care@teashop.example")
    said = (
        "Internationalization-of-the-development-team: ask teashop_app on postgres at db1.teashop.example:5432/orders, "
        "or see https://teashop.example:8443/help?to=care@teashop.example"
    )
    assert ek.run_eval({"a": said}, [{"id": "a", "question": "?", "must": "ask"}])["answer"][0] == said


def test_an_error_loses_the_password_of_an_address_that_no_variable_holds():
    def crashing(item):
        raise ConnectionError("no route to amqp://app:swordfish@queue.example")

    error = ek.run_eval(crashing, [{"question": "?", "must": "yes"}])["error"][0]
    assert "amqp://app:[hidden]@queue.example" in error


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((f"TOKEN_{ending}", "made-up-0123456789") for ending in ("URL", "NAME", "DIR", "PATH", "FILE", "ID")),
        *(("DB_PASSWORD", word) for word in ("true", "postgres", "Password", "10000000")),
        ("COOKIE_DOMAIN", "teashop.example"),
        ("PASSWORD_RESET_EMAIL", "help@teashop.example"),
        ("PASS_NOTICE", "Well done, you passed"),
        ("SORT_KEY", "input_tokens"),
        ("TOKENIZER_KIND", "made-up-0123456789"),
    ],
)
def test_what_is_no_secret_stays(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    run = ek.run_eval(lambda item: value, [{"question": "?", "must": value}], metadata={"token_budget": 500})
    ek.monitor.Logger("log.jsonl", mask=False).log("?", value)
    assert run["answer"][0] == json.loads(Path("log.jsonl").read_text())["answer"] == value
    assert ek.list_runs()["token_budget"][0] == 500


def test_no_report_holds_a_whole_card_and_junit_masks_ids():
    cards = ["4111 1111 1111 1111", "4111 1111 1111 1129", "5555555555554444"]
    items = [{"id": f"{name}@example.com", "question": f"Is it {cards[2]}?", "must": "1111 is"} for name in "ab"]
    old, new = (
        ek.run_eval({item["id"]: everywhere(f"{card} is it") for item in items}, items, history=False)
        for card in cards[:2]
    )
    for suffix in REPORTS:
        ek.report(new, old, path=f"report.{suffix}")
    files = written_files()
    assert not leaks(["4111", cards[2]])
    assert all(b"[card ending 4444]" in files[f"report.{suffix}"] for suffix in ("html", "xlsx"))
    assert b"example.com" not in files["report.xml"]
    assert len({line for line in files["report.xml"].splitlines() if b"<testcase" in line}) == 2
    assert cards[1] in str(ek.widgets.compare(old, new).get_state()).replace("<ins>", "")
