"""Keywords that a function takes as `**options: Unpack[SomeTypedDict]`."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from inspect import getfullargspec
from typing import ParamSpec, TypeVar, get_args

from spintens.errors import UsageError

P = ParamSpec("P")
T = TypeVar("T")


def checking_keywords(function: Callable[P, T]) -> Callable[P, T]:
    """An unknown one is refused here, and not by whatever it would be passed on to."""
    spec = getfullargspec(function)
    (options,) = get_args(spec.annotations[str(spec.varkw)])
    known = [*spec.args, *spec.kwonlyargs, *options.__annotations__]

    @wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> T:
        for name in keywords.keys() - known:
            alike = get_close_matches(name, known, 1, 0.75)
            remedy = f"Did you mean {alike[0]!r}?" if alike else _WHERE_ELSE
            raise UsageError(f"{function.__name__}() has no option {name!r}. {remedy}")
        return function(*args, **keywords)

    return checked


_WHERE_ELSE = "A function takes its command's options for input and method, and `write` the rest."
