"""Keeping disks, terminals and pipes away from the loop. A stuck one cannot hold up the exit."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Event, Thread
from typing import TypeVar

Result = TypeVar("Result")

_INTERVAL, _PATIENCE = 0.5, 5.0


@contextmanager
def repeating(chore: Callable[[], None]) -> Iterator[None]:
    """Do a chore twice a second while the block runs, and once after it."""
    done = Event()

    def repeat() -> None:
        while not done.wait(_INTERVAL):
            chore()
        chore()

    (thread := Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join(_PATIENCE)


def in_thread(call: Callable[[], Result]) -> asyncio.Future[Result]:
    """Unlike `asyncio.to_thread`, it does not wait for the call when the program ends."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)
