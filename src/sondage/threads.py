"""Linear algebra on one thread.

More threads slow matrices this small, and change the order of sums. A fit would amplify that rounding, and
the same study would then suggest other runs on a machine with more cores.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_inside: list[Any] = []  # a limiter for each block in progress; the first remembers the caller's setting


@contextmanager
def one_thread() -> Iterator[None]:
    """A block or a decorator. The limit may hold for the whole process, so the last to leave lifts it."""
    with _in_control():
        _inside.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _in_control():
            limiter = _inside.pop()
            if not _inside:
                limiter.restore_original_limits()


@contextmanager
def _in_control() -> Iterator[None]:
    """threadpoolctl heeds only the first thread that set a limit on OpenBLAS, until that is cleared."""
    with _lock:
        OpenBLASController.clear_controlling_thread(force=True)
        yield
        OpenBLASController.clear_controlling_thread()


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is done once, after SciPy has loaded its own."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")
