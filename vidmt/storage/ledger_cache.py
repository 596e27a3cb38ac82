"""Asking the ledger each slow question once, however many of a command's steps need the answer."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Answer = TypeVar("Answer")


class LedgerCache:
    def __init__(self) -> None:
        self._known: tuple[Hashable, dict[Hashable, Any]] = None, {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return LedgerCache, ()  # a workspace is sent to workers with every batch

    def get(self, revision: Hashable, question: Hashable, ask: Callable[[], Answer]) -> Answer:
        """All answers are forgotten when the ledger has another revision."""
        answered_at, answers = self._known
        if answered_at != revision:
            self._known = revision, (answers := {})
        if question not in answers:
            answers[question] = ask()
        return answers[question]
