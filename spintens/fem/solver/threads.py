"""Small dense blocks gain nothing from threads, and on a busy machine take ten times as long."""

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_LIBRARIES = ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        yield
