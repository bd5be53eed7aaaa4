"""Answers a question about a node or a file once, however many findings ask it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

_Question = TypeVar("_Question", bound=Callable[..., Any])


def remembered(question: _Question) -> _Question:
    """Keeps the answers on the first argument, so that they go when it does. Do not change one."""

    @wraps(question)
    def ask(subject: object, *arguments: object) -> object:
        answers, key = vars(subject).setdefault("_answers", {}), (question, *arguments)
        if key not in answers:
            answers[key] = question(subject, *arguments)
        return answers[key]

    return cast(_Question, ask)
