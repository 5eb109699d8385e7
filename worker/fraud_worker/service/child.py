"""A child process that talks over a pipe, and never outlives its parent."""

import multiprocessing
import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from fraud_worker.monitoring.logs import start_logging


class Child:
    """Runs `main(pipe, *arguments)`. It is spawned, as Kafka clients do not survive a fork."""

    def __init__(self, log_level: str, main: Callable[..., None], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_start, args=(log_level, main, theirs, *arguments))
        self._process.start()
        theirs.close()

    def give_way(self, niceness: int) -> None:
        """Let other processes have the CPU first, and on Linux the memory too."""
        pid = self._process.pid or -1
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, pid, os.nice(0) + niceness)
            Path(f"/proc/{pid}/oom_score_adj").write_text("1000")

    def send_soon(self, message: object) -> None:
        """Send without waiting for the child to read. If it has died, that shows when its answer is awaited."""
        # Here, as each thread has a heap of its own, which would keep the memory.
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)

        def send() -> None:
            with suppress(OSError):
                self.pipe.send_bytes(data)

        threading.Thread(target=send, daemon=True).start()

    def stop(self, patience: float = 0.0) -> int | None:
        """Ask it to end, and kill it after `patience` seconds. Returns its exit code."""
        self._process.terminate()
        self._process.join(patience)
        self._process.kill()
        self._process.join()
        return self._process.exitcode


def _start(log_level: str, main: Callable[..., None], pipe: Connection, *arguments: Any) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Only the parent hears the terminal's Ctrl-C, and so ends its children in order.
    os.setpgid(0, 0)
    start_logging(log_level)
    main(pipe, *arguments)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
