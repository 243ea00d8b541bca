"""Gets freed memory back from the process's allocators, once the process is near its limit.

They keep it because using it again is faster than asking the system anew, but none can use what another keeps.
The C library's, which NumPy uses, and Arrow's give it back on request. That of Polars takes no requests, and gives it
back after half a second to a second, so the task waits for that.
"""

import ctypes
import platform
import sys
import threading
import time

import psutil

# Shares of the limit: from where the C library keeps little, and from where a task waits.
_THRIFTY = 0.5
_NEAR = 0.78
# A process that is so far past the limit holds data of the user's, and no wait would bring it back.
_BEYOND_HELP = 1.25
# Memory that stays is in use, perhaps by the user's own data. It is not waited for again until there is so much more.
_GROWTH = 0.05
_LEAST_GAIN = 0.01
_WAIT_SECONDS = 0.05
_PATIENCE = 11  # waits
# Beyond so many seconds, tasks wait no longer than they have worked. Else each of many small ones could wait its turn.
_MOST_CREDIT = 5.0
# The options of glibc's mallopt. Smaller values would add a quarter to a large sort, by mapping each block's buffers.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
KEPT_FREE_BYTES = 16_000_000
MAPPED_FROM_BYTES = 8_000_000


def resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


class Allocators:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._is_thrifty = False
        # What the last waits have left: one between two pipelines, and one within the pipeline that is running.
        self._left_idle = self._left_busy = 0
        self._credit, self._last_wait = _MOST_CREDIT, time.monotonic()

    def relieve(self, limit: float, *, is_idle: bool, needed: float = 0) -> None:
        """Returns when the process is not near the limit and has room for the `needed` bytes, or has stopped shrinking.

        A process that is near it even when idle holds data of the user's, and its pipelines would wait in vain.
        """
        resident, near = resident_bytes(), min(_NEAR * limit, (1 - _GROWTH) * limit - needed)
        self._left_idle = min(self._left_idle, resident)
        self._left_busy = 0 if is_idle else min(self._left_busy, resident)
        if not _THRIFTY * limit <= resident <= _BEYOND_HELP * limit:
            return
        with self._lock:
            self._be_thrifty()
            if is_idle and resident > max(near, self._left_idle + _GROWTH * limit):
                self._left_idle = self._shrink(near, _LEAST_GAIN * limit)
            elif (
                not is_idle
                and self._left_idle <= _NEAR * limit
                and resident > max(near, self._left_busy + _GROWTH * limit)
            ):
                self._left_busy = self._shrink(near, _LEAST_GAIN * limit)

    def _be_thrifty(self) -> None:
        """By default, glibc keeps up to 64 MB for each thread, where even a request does not reach it."""
        if self._glibc and not self._is_thrifty:
            self._glibc.mallopt(_M_TRIM_THRESHOLD, KEPT_FREE_BYTES)
            self._glibc.mallopt(_M_MMAP_THRESHOLD, MAPPED_FROM_BYTES)
            self._is_thrifty = True

    def _release(self) -> None:
        if self._glibc:
            self._glibc.malloc_trim(0)
        if pyarrow := sys.modules.get("pyarrow"):
            pyarrow.default_memory_pool().release_unused()

    def _shrink(self, enough: float, least_gain: float) -> int:
        """Polars' allocator gives nothing at first, so a gain is judged over the last half second."""
        self._release()
        sizes = [resident_bytes()]
        self._credit = min(self._credit + time.monotonic() - self._last_wait, _MOST_CREDIT)
        if self._credit >= _PATIENCE * _WAIT_SECONDS:
            while sizes[-1] > enough and (len(sizes) <= _PATIENCE or sizes[-1 - _PATIENCE] - sizes[-1] > least_gain):
                time.sleep(_WAIT_SECONDS)
                self._credit -= _WAIT_SECONDS
                sizes.append(resident_bytes())
        self._last_wait = time.monotonic()
        return sizes[-1]


ALLOCATORS = Allocators()
