"""Loops compiled by Numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """They release the interpreter, and are cached wherever some folder can be written."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # "cannot cache function"; nothing has been compiled yet
            return numba.njit(nogil=True, **options)(function)

    return decorate
