"""A shop's app on each SDK and framework. Each builder takes a loopback URL, and its app is one `return`."""

import json
import os
import uuid

from support.fake_provider import KEY
from support.wire import ANSWER, MODEL, ORDER, REFUNDED, TOOL_QUESTION, shop_model

os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}
POLICY = "Returns are accepted within 14 days."  # in the instructions and passages, and in no answer
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]


def refund(order: str) -> str:
    """Refund an order."""
    return f"paid {order}"


def chat_of(item):
    return [{"role": "system", "content": POLICY}, {"role": "user", "content": item["question"]}]


def openai_client(url, kind="OpenAI"):
    import openai

    return getattr(openai, kind)(base_url=f"{url}/v1", api_key=KEY, max_retries=0)


def openai_chat(url, **options):
    client = openai_client(url)
    return lambda item: client.chat.completions.create(model=MODEL, messages=chat_of(item), tools=TOOLS, **options)


def openai_async_stream(url):
    client = openai_client(url, "AsyncOpenAI")

    async def app(item):
        return await client.chat.completions.create(model=MODEL, messages=chat_of(item), stream=True)

    return app


def openai_responses(url, **options):
    client = openai_client(url)
    return lambda item: client.responses.create(model=MODEL, instructions=POLICY, input=item["question"], **options)


def anthropic_messages(url, **options):
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0)
    settings = {"model": "claude-opus-5-5", "max_tokens": 50, "system": POLICY, **options}
    return lambda item: client.messages.create(messages=chat_of(item)[1:], **settings)


def gemini(url, method="generate_content", tools=None):
    from google import genai

    client = genai.Client(api_key=KEY, http_options={"base_url": url})
    settings = {"model": "gemini-3.5-flash-lite", "config": {"system_instruction": POLICY, "tools": tools}}
    return lambda item: getattr(client.models, method)(contents=item["question"], **settings)


def lite_llm(url, **options):
    import litellm

    settings = {"model": f"openai/{MODEL}", "api_base": f"{url}/v1", "api_key": KEY, **options}
    return lambda item: litellm.completion(messages=chat_of(item), **settings)


def langchain_model(url, **options):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=MODEL, base_url=f"{url}/v1", api_key=KEY, max_retries=0, **options)


def langchain(url, method="invoke", **options):
    model = langchain_model(url, **options)
    return lambda item: getattr(model, method)(chat_of(item))


def langgraph(url, **options):
    from langchain.agents import create_agent

    agent = create_agent(langchain_model(url, use_responses_api=False), [refund], system_prompt=POLICY)
    return lambda item: agent.invoke({"messages": [("user", item["question"])]}, **options)


def pydantic_ai_agent(url, **options):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIResponsesModel(MODEL, provider=OpenAIProvider(base_url=f"{url}/v1", api_key=KEY))
    return Agent(model, instructions=POLICY, tools=[refund], **options)


def pydantic_ai(url, **options):
    agent = pydantic_ai_agent(url, **options)

    async def app(item):
        return await agent.run(item["question"])

    return app


def openai_agents(url, streamed=False, api="OpenAIResponsesModel", **options):
    import agents

    agents.set_tracing_disabled(True)
    model = getattr(agents, api)(MODEL, openai_client(url, "AsyncOpenAI"))
    agent = agents.Agent("shop", instructions=POLICY, model=model, tools=[agents.function_tool(refund)], **options)

    async def app(item):
        if streamed:
            return agents.Runner.run_streamed(agent, item["question"])
        return await agents.Runner.run(agent, item["question"])

    return app


def llama_index_model(url):
    from llama_index.llms.openai_like import OpenAILike

    settings = {"is_chat_model": True, "is_function_calling_model": True, "max_retries": 0}
    return OpenAILike(model=MODEL, api_base=f"{url}/v1", api_key=KEY, **settings)


def llama_index_documents():
    from llama_index.core import Document, MockEmbedding, VectorStoreIndex

    documents = [Document(text=POLICY, id_="returns")]
    return VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(embed_dim=2))


def llama_index_chat_engine(url, method):
    engine = llama_index_documents().as_chat_engine("context", llm=llama_index_model(url))
    return lambda item: getattr(engine, method)(item["question"])


def llama_index_query(url, **options):
    engine = llama_index_documents().as_query_engine(llm=llama_index_model(url), **options)
    return lambda item: engine.query(item["question"])


def llama_index_chat(url, method="chat"):
    from llama_index.core.llms import ChatMessage

    model = llama_index_model(url)
    return lambda item: getattr(model, method)([ChatMessage(**message) for message in chat_of(item)])


def llama_index_agent(url, **options):
    from llama_index.core.agent.workflow import FunctionAgent

    agent = FunctionAgent(llm=llama_index_model(url), tools=[refund], system_prompt=POLICY, **options)

    async def app(item):
        return await agent.run(item["question"])

    return app


def google_adk(url):
    from google.adk import Agent
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner

    os.environ["GOOGLE_API_KEY"] = KEY
    model = Gemini(model="gemini-3.5-flash-lite", base_url=url)
    runner = InMemoryRunner(Agent(name="shop", model=model, instruction=POLICY, tools=[refund]))

    async def app(item):
        return await runner.run_debug(item["question"], session_id=uuid.uuid4().hex, quiet=True)

    return app


def dspy_program(url, module="ChainOfThought", signature="question -> answer"):
    import dspy

    model = dspy.LM("openai/gpt-4.1-mini", api_base=f"{url}/v1", api_key=KEY, cache=False, num_retries=0)
    program = dspy.ReAct(signature, [refund]) if module == "ReAct" else getattr(dspy, module)(signature)

    def app(item):
        with dspy.context(lm=model, track_usage=True, adapter=dspy.JSONAdapter()):
            return program(question=item["question"])

    return app


def dspy_model(call):
    """Answer DSPy in the form that it parses: fields as JSON, and ReAct's outputs through `submit`."""

    def say(call):
        asked = json.dumps(call.body)
        if "submit" not in asked:
            return json.dumps({"plan": POLICY, "answer": ANSWER, "sure": True}), None, False
        if TOOL_QUESTION in asked and "paid KL-1" not in asked:
            return None, ("refund", ORDER), False
        return None, ("submit", {"answer": REFUNDED}), False

    return shop_model(call, say)
