"""Shows the demo: a live screen on a terminal, and plain lines anywhere else."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.live import Live

from fraud_producers.demo import panels
from fraud_producers.demo.progress import Progress
from fraud_producers.demo.story import Story

_FRAME_SECONDS, _LINE_SECONDS = 0.4, 5.0


class View:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, screen=True, auto_refresh=False)
        self._shown_at = -math.inf
        self._refits_told = 0
        self._attack_told = False

    def __enter__(self) -> Self:
        self._say(self._story.describe(), panels.settings_line())
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @contextmanager
    def waiting(self, message: str) -> Iterator[None]:
        self._say(message)
        with self._console.status(""):
            yield

    def show(self, progress: Progress) -> None:
        if not self._console.is_interactive:
            self._tell(progress)
        elif self._due(progress, _FRAME_SECONDS):
            self._live.start()
            self._live.update(panels.screen(self._story, progress, self._console.size), refresh=True)

    def summarise(self, progress: Progress) -> None:
        self._live.stop()
        self._console.print(panels.summary(self._story, progress, self._console.is_interactive))

    def _tell(self, progress: Progress) -> None:
        story, board = self._story, progress.board
        news = [panels.refit_line(refit) for refit in progress.refits[self._refits_told :]]
        self._refits_told = len(progress.refits)
        if progress.now >= story.attack and not self._attack_told:
            self._attack_told = True
            news.append("A new kind of attack begins.")
        if board.decided and self._due(progress, _LINE_SECONDS):
            news.append(panels.status_line(progress))
            news += [panels.alert_line(alert) for alert in list(board.alerts)[-1:]]
        self._say(*(f"{progress.elapsed:3.0f}s  {story.moment(progress.now)}  {line}" for line in news))

    def _due(self, progress: Progress, seconds: float) -> bool:
        if due := progress.elapsed - self._shown_at >= seconds:
            self._shown_at = progress.elapsed
        return due

    def _say(self, *lines: str) -> None:
        for line in lines:
            self._console.print(line, soft_wrap=not self._console.is_interactive)
