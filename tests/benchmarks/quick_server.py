"""A loopback model that costs as little CPU as it can, since it shares the machine: quick_server.py PORT DELAY."""

import asyncio
import json
import re
import sys

from contender import answer_to


def reply(head, body):
    number = int(re.search(rb'"(?:content|text)": ?"(\d+)"', body)[1])
    text, sent, received = answer_to(number), 20 + number % 300, 30 + number % 47
    if b"generateContent" in head:
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": sent, "candidatesTokenCount": received}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "v1"}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
    return {"id": "1", "object": "chat.completion", "created": 0, "model": "v1", "choices": [choice], "usage": usage}


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, blank, body = self.received.partition(b"\r\n\r\n")
        if blank and len(body) >= int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            self.received, content = b"", json.dumps(reply(head, body)).encode()
            response = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(content)
            asyncio.get_running_loop().call_later(float(sys.argv[2]), self.transport.write, response + content)


async def serve():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", int(sys.argv[1]), backlog=2048)
    print("ready", flush=True)
    await asyncio.wait_for(server.serve_forever(), 3600)


if __name__ == "__main__":
    asyncio.run(serve())
