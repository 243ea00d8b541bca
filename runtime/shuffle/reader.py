"""The reduce side of a shuffle: collects a task's blocks, from this process and from other workers."""

import random
import ssl
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from sqlmr.runtime.shuffle.blocks import Block, blocks_in
from sqlmr.runtime.shuffle.outputs import OUTPUTS, Location, OutputRef
from sqlmr.runtime.shuffle.transfer import FetchFailed, fetch

_WORKERS_AT_ONCE = 4


class ShuffleReader:
    """One task's. Fetched blocks stay in RAM up to `memory` bytes in all, and the rest go to `spill` as they arrive."""

    def __init__(
        self,
        memory: float,
        spill: Callable[[Block], Block],
        tls: ssl.SSLContext | None,
        is_cancelled: Callable[[], bool],
    ) -> None:
        self._room, self._spill, self._tls, self._is_cancelled = memory, spill, tls, is_cancelled
        self._lock = threading.Lock()

    def read(self, outputs: Sequence[OutputRef], buckets: range) -> list[Block]:
        """Those buckets' blocks, output by output. It takes one request to each worker."""
        found: dict[str, list[Block]] = {}
        remote: dict[Location, list[str]] = defaultdict(list)
        for output in outputs:
            if (here := OUTPUTS.get(output.id) if output.inline is None else output.inline) is not None:
                found[output.id] = blocks_in(here, buckets)
            elif output.location and output.location.port:
                remote[output.location].append(output.id)
            else:
                raise FetchFailed([output.id], "this process no longer has them")
        # In random order, so that the reducers do not all turn to the same worker at once.
        requests = random.sample(list(remote.items()), len(remote))
        if len(requests) > 1:
            with ThreadPoolExecutor(_WORKERS_AT_ONCE) as pool:
                for fetched in pool.map(lambda request: self._fetch(request[0], request[1], buckets), requests):
                    found |= fetched
        elif requests:
            found |= self._fetch(*requests[0], buckets)
        return [block for output in outputs for block in found[output.id]]

    def _fetch(self, location: Location, outputs: Sequence[str], buckets: range) -> dict[str, list[Block]]:
        found: dict[str, list[Block]] = {output: [] for output in outputs}
        for output, _, block in fetch(location, outputs, buckets, self._tls, self._is_cancelled):
            with self._lock:
                self._room -= block.size
                fits = self._room >= 0
            found[output].append(Block(block.frame(), block.rows, block.size) if fits else self._spill(block))
        return found
