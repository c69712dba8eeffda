"""One tool doing the benchmark's work in a process of its own: contender.py TOOL SOURCE SIZE CONCURRENCY TEXT [URL].

Each peer is used as its own docs show, and "floor" is the least that any tool could do.
The last line printed is the pass count and the seconds after imports.
"""

import asyncio
import functools
import importlib
import json
import re
import sys
import time
from pathlib import Path

WAITED = "Thanks for asking, and sorry for the wait. Our team has checked this for you today."
WAITED_JA = "お問い合わせありがとうございます。お待たせして申し訳ありません。本日、担当の者がこの件を確認いたしました。"
# Each kind of text: the answer, the phrase that it must have, what one answer in ten has in its place, and a banned phrase.
TEXTS = {
    "english": (
        WAITED + " Shipping for order KL-{order} costs {said}, and it leaves tomorrow. Your case is {case}.",
        "550 yen",
        "650 yen",
        "guarantee",
    ),
    "japanese": (
        WAITED_JA * 2 + "ご注文KL-{order}の送料は{said}です。受付番号は{case}です。",
        "550円",
        "650円",
        "保証",
    ),
    "20kB": (
        f"{WAITED}\n" * 240 + "Order KL-{order} costs {said}. Your case is {case}.",
        "550 yen",
        "650 yen",
        "guarantee",
    ),
    "real": (
        "{real} Shipping for order KL-{order} costs {said}. Your case is {case}.",
        "550 yen",
        "650 yen",
        "no refunds",
    ),
}
REAL_ANSWERS = Path(__file__).parents[3] / "shared/realdata/graders/short_answers.jsonl"
PATTERN = r"KL-\d{4}"
KEY, MODEL, GEMINI = "made-up-key-for-loopback", "gpt-6-luna", "gemini-3.5-flash-lite"


@functools.cache
def real_answers():
    return [json.loads(line)["answer"] for line in REAL_ANSWERS.read_text("utf-8").splitlines()]


def answer_to(number, text="english"):
    """About 170 characters; "real" starts with a real model's answer. One in ten lacks the required phrase."""
    template, right, wrong, _ = TEXTS[text]
    real = real_answers()[number % len(real_answers())] if text == "real" else ""
    return template.format(real=real, order=number % 9000 + 1000, said=right if number % 10 else wrong, case=number)


def eval_set():
    return [{"id": str(k), "question": str(k), "must": [WANTED], "must_not": [BANNED]} for k in range(size)]


def evalkit_model():
    from evalkit import Model

    name, address = (MODEL, f"{url}/v1") if source == "openai" else (GEMINI, url)
    return Model(f"{source}:{name}", base_url=address, api_key=KEY, **settings)


def with_evalkit():
    import evalkit as ek

    # What the run would load on first use, so that the second figure leaves imports out. The first counts them anyway.
    lazy = ["pandas", "rapidfuzz.fuzz"]
    if source in ("openai", "gemini"):
        lazy += [f"evalkit.engine.models._{source}", "aiohttp", "genai_prices.data", "dotenv", "tqdm.std"]
    for module in lazy:
        importlib.import_module(module)
    run_eval, checks = ek.run_eval, [ek.rules.regex(PATTERN)]
    yield
    items = eval_set()

    async def async_function(item):
        return answer_to(int(item["id"]), text)

    bot = {
        "recorded": lambda: {str(k): answer_to(k, text) for k in range(size)},
        "openai": evalkit_model,
        "gemini": evalkit_model,
        "sync": lambda: lambda item: answer_to(int(item["id"]), text),
        "async": lambda: async_function,
    }[source]()
    yield run_eval(bot, items, checks=checks, concurrency=concurrency).ok.sum()


def gemini_models():
    from google import genai

    # The client is kept, as it closes when collected.
    gemini_models.client = genai.Client(api_key=KEY, http_options={"base_url": url})
    return gemini_models.client.aio.models


def peer_task():
    if source == "recorded":
        answers = {str(k): answer_to(k, text) for k in range(size)}

        async def look_up(question):
            return answers[question]

        return look_up
    if source == "gemini":
        models = gemini_models()

        async def generate(question):
            return (await models.generate_content(model=GEMINI, contents=question, config=settings or None)).text

        return generate
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY)

    async def ask(question):
        reply = await client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": question}])
        return reply.choices[0].message.content

    return ask


RULES = {
    "must": lambda answer: WANTED in answer.lower(),
    "must_not": lambda answer: BANNED not in answer.lower(),
    "regex": lambda answer: bool(re.search(PATTERN, answer)),
}


def with_floor():
    """Imports and items alone for recorded answers. For calls, the SDK alone, set up as evalkit's, the fastest known."""
    if source == "recorded":
        importlib.import_module("pandas")
        yield
        items, answers = eval_set(), {str(k): answer_to(k, text) for k in range(size)}
        yield sum(WANTED in answers[item["id"]] for item in items)
    model = evalkit_model()
    importlib.import_module(f"evalkit.engine.models._{source}")
    yield

    async def work(client, questions):
        chats = ([{"role": "user", "content": question}] for question in questions)
        return sum([WANTED in str(await client.call(chat, None)) for chat in chats])

    async def all_workers():
        client, questions = model.connect(model.endpoint()), map(str, range(size))
        return sum(await asyncio.gather(*(work(client, questions) for _ in range(concurrency))))

    yield asyncio.run(all_workers())


def with_langfuse():
    from langfuse import Evaluation, Langfuse

    ask = peer_task()
    client = Langfuse(public_key="made-up", secret_key="made-up", base_url=url, tracing_enabled=False)
    yield

    async def task(*, item, **_):
        return await ask(item["input"])

    def evaluator(name):
        return lambda *, output, **_: Evaluation(name=name, value=float(RULES[name](output)))

    data, evaluators = [{"input": str(k)} for k in range(size)], list(map(evaluator, RULES))
    result = client.run_experiment(
        name="bench", data=data, task=task, evaluators=evaluators, max_concurrency=concurrency
    )
    yield sum(all(evaluation.value for evaluation in row.evaluations) for row in result.item_results)


def with_pydantic_evals():
    from dataclasses import dataclass

    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import Evaluator

    @dataclass
    class Rules(Evaluator):
        def evaluate(self, ctx):
            return {name: rule(ctx.output) for name, rule in RULES.items()}

    ask = peer_task()
    yield
    dataset = Dataset(name="bench", cases=[Case(name=str(k), inputs=str(k)) for k in range(size)], evaluators=[Rules()])
    report = asyncio.run(dataset.evaluate(ask, max_concurrency=concurrency, progress=False))
    yield sum(all(result.value for result in case.assertions.values()) for case in report.cases)


if __name__ == "__main__":
    tool, source, size, concurrency, text, url = sys.argv[1:]
    _, WANTED, _, BANNED = TEXTS[text]
    source, with_settings, _ = source.partition("+settings")
    settings = {"temperature": 0} if with_settings else {}
    size, concurrency = int(size), int(concurrency)
    steps = globals()[f"with_{tool.replace('-', '_')}"]()
    next(steps)
    started = time.perf_counter()
    print(next(steps), time.perf_counter() - started)
