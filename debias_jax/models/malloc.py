"""The one setting that speeds JAX up at a cost to the rest of the process."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_malloc() -> None:
    """Tells glibc's malloc to keep freed memory, which speeds up training and tagging on a CPU.

    This holds for the whole process and cannot be undone, so only the commands do it unasked. Call
    it before the first model loads. With another C library it does nothing.
    """
    if platform.libc_ver()[0] == "glibc":
        # By default each step maps its scratch memory afresh, and faults every page in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
