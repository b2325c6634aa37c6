"""How the loops are compiled, and their machine code cached."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba

from runner.learners.tie_rules import TOLERANCE, ZERO_LENGTH
from runner.splits.plan import EXCLUDED

# Numba notices a change only in a function's own file, not in the files that it draws on.
_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
_VERSION = zlib.crc32(_SOURCES + repr((EXCLUDED, TOLERANCE, ZERO_LENGTH)).encode())


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile at the first call, and keep the machine code on disk if there is a place for it."""
    function.__qualname__ += f"_{_VERSION:08x}"  # which names the cached file
    compile_ = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return compile_(cache=True)
    except RuntimeError:  # neither the install nor the home directory can be written to
        return compile_()


inlined: Callable[[Any], Any] = numba.njit(inline="always")
in_any_order = partial(jit, fastmath={"reassoc", "contract"})  # so that sums use vectors
