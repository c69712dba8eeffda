"""A kernel that is as far behind the page as a test wants, with no clock involved."""

import contextlib

HOLD = """([mayLock, holding]) => {
  const send = WebSocket.prototype.send, held = [], wait = setTimeout;
  window.setTimeout = (then, ...rest) => (then.name === "lock" && !mayLock ? 0 : wait(then, ...rest));
  WebSocket.prototype.send = function (data) {
    const text = typeof data === "string" ? data : new TextDecoder().decode(data);
    holding && text.includes('"action"') ? held.push(send.bind(this, data)) : send.call(this, data);
  };
  return { held, restore() { WebSocket.prototype.send = send; window.setTimeout = wait; } };
}"""


@contextlib.contextmanager
def kernel_behind(page, *, may_lock=False, holding=True):
    """Hold back the widgets' actions until the block ends. Yields a function that lets the oldest one go.

    With `holding=False` they go at once, for a test that keeps the kernel busy itself.
    """
    line = page.evaluate_handle(HOLD, [may_lock, holding])
    try:
        yield lambda: line.evaluate("({ held }) => held.shift()()")
    finally:
        line.evaluate("({ held, restore }) => { restore(); held.forEach((send) => send()); }")
