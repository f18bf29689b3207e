"""Ctrl-C, SIGTERM and Ctrl-Z."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from itcq.store.database import WRITING

_PROMPT = 1.5  # seconds that stopping may take without a word

Handler = Callable[[int, FrameType | None], None]


@contextmanager
def _handling(handler: Handler, *numbers: int) -> Iterator[None]:
    # One that the user had ignored stays ignored, as under nohup.
    ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    previous = {n: signal.signal(n, handler) for n in numbers if not (n == signal.SIGHUP and ignored)}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


@contextmanager
def stopping_politely(stop: threading.Event) -> Iterator[list[int]]:
    """A first signal sets `stop` and is noted in the list. A second gives up at once."""
    received: list[int] = []
    stopped = threading.Event()

    def begin_stopping() -> None:
        stop.set()
        if not stopped.wait(_PROMPT):
            logging.getLogger("itcq").warning("Waiting to save finished work. Ctrl-C again gives up.")

    def handle(number: int, _: FrameType | None) -> None:
        if received and number != signal.SIGHUP:
            os.write(2, b"Gave up. Tasks that were not saved will run again.\n")
            os._exit(128 + number)  # The watchdogs end the children.
        received.append(number)
        # In a thread, since the interrupted code may hold the event's lock or be waiting for the database.
        threading.Thread(target=begin_stopping, daemon=True).start()

    with _handling(handle, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        try:
            yield received
        finally:
            stopped.set()


@contextmanager
def suspending_politely(relay: Callable[[int], None] = lambda _: None) -> Iterator[None]:
    """Ctrl-Z waits for the write in hand, since a process stopped inside one stalls every other."""

    def suspend() -> None:
        with WRITING:
            relay(signal.SIGSTOP)
            signal.raise_signal(signal.SIGSTOP)
            relay(signal.SIGCONT)

    # In a thread, because the handler may have interrupted the very write that it must wait for.
    with _handling(lambda *_: threading.Thread(target=suspend, daemon=True).start(), signal.SIGTSTP):
        yield
