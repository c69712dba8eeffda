"""Run coroutines and blocking calls away from the caller's thread, alike in a script and in a notebook."""

import asyncio
import concurrent.futures
import contextvars
import functools
import inspect
import os
import queue
import threading
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ...errors import EvalkitError

T = TypeVar("T")
_THREAD_NAME = "evalkit-loop"
_starting = threading.Lock()


@functools.cache
def _loop(process_id: int) -> asyncio.AbstractEventLoop:
    """Start one loop for the life of the process, because an async client breaks when a second loop uses it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop


def run_sync(work: Awaitable[T], tick: Callable[[], None] = lambda: None) -> T:
    """Block until the work is done, calling `tick` ten times a second. An interrupt cancels the work."""
    if threading.current_thread().name == _THREAD_NAME:
        getattr(work, "close", lambda: None)()
        raise EvalkitError("This call would block the run that it is part of. Wrap it in asyncio.to_thread.")

    async def awaited() -> T:
        return await work

    with _starting:
        future = asyncio.run_coroutine_threadsafe(awaited(), _loop(os.getpid()))
    try:
        while not concurrent.futures.wait([future], timeout=0.1).done:
            tick()
        return future.result()
    except Interrupted:
        raise KeyboardInterrupt from None
    finally:
        future.cancel()


class Threads(concurrent.futures.Executor):
    """A pool that grows on demand. Its threads are daemons, so a hung call holds up neither the run nor the exit."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[concurrent.futures.Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[T]:
        future: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._jobs.put((future, functools.partial(fn, *args, **kwargs)))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            future, call = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
            self._idle.release()


@functools.cache
def _threads(process_id: int) -> Threads:
    """Return the pool of this process; a forked child inherits the object but not its threads."""
    return Threads()


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def takes_keyword(function: Callable[..., Any], name: str) -> bool:
    """Tell whether a function has a parameter of this name, after its first."""
    try:
        return name in list(inspect.signature(function).parameters)[1:]
    except ValueError:  # some built-ins have no signature
        return False


async def call_sync_or_async(
    function: Callable[..., Any], *args: Any, executor: concurrent.futures.Executor | None = None
) -> Any:
    """Await a sync or async function of the user's. A sync one runs on the executor, or else on a thread."""
    try:
        if is_async(function):
            return await function(*args)
        if executor is None:
            future = _threads(os.getpid()).submit(contextvars.copy_context().run, _guarded, function, args)
        else:  # Dask merges calls with equal arguments, which would turn repeats into one call
            future = executor.submit(_guarded, function, args, uuid.uuid4().hex)
        result = await asyncio.wrap_future(future)
        return await result if inspect.isawaitable(result) else result
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise EvalkitError("The call was cancelled by its own code, not by evalkit.") from None
    except KeyboardInterrupt:
        raise Interrupted from None
    except BaseException as error:
        if isinstance(error, Exception):
            raise
        raise RuntimeError(repr(error)) from None  # SystemExit would end the loop for good


class Interrupted(BaseException):
    """Carries a KeyboardInterrupt out of the loop, which the real one would stop for good."""


def _guarded(function: Callable[..., T], args: tuple[Any, ...], unique: str = "") -> T:
    try:
        return function(*args)
    except StopIteration as error:  # an asyncio future cannot hold one, and would wait for ever
        raise RuntimeError(repr(error)) from None
