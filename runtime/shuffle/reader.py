"""The reduce side of a shuffle: collects a task's blocks, from this process and from other workers."""

import functools
import random
import ssl
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from sqlmr.runtime.shuffle.blocks import Block, Buckets
from sqlmr.runtime.shuffle.outputs import OUTPUTS, Location, OutputRef
from sqlmr.runtime.shuffle.threads import overlapped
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

    def read(self, outputs: Sequence[OutputRef], buckets: range) -> Buckets:
        """Those buckets' blocks, each bucket's in the order of the outputs. It takes one request to each worker."""
        found: dict[str, Buckets] = {}
        remote: dict[Location, list[str]] = defaultdict(list)
        for output in outputs:
            if (here := OUTPUTS.get(output.id) if output.inline is None else output.inline) is not None:
                found[output.id] = here
            else:
                assert output.location
                remote[output.location].append(output.id)
        # In random order, so that the reducers do not all turn to the same worker at once.
        requests = random.sample(list(remote.items()), len(remote))
        if len(requests) > 1:
            with ThreadPoolExecutor(_WORKERS_AT_ONCE) as pool:
                for fetched in pool.map(lambda request: self._fetch(request[0], request[1], buckets), requests):
                    found |= fetched
        elif requests:
            found |= self._fetch(*requests[0], buckets)
        return {bucket: [block for each in outputs for block in found[each.id].get(bucket, ())] for bucket in buckets}

    def _fetch(self, location: Location, outputs: Sequence[str], buckets: range) -> Mapping[str, Buckets]:
        if not location.port:
            raise FetchFailed(outputs, location, "this process no longer has them")
        found: dict[str, dict[int, list[Block]]] = {output: defaultdict(list) for output in outputs}
        arriving = fetch(location, outputs, buckets, self._tls, self._is_cancelled)
        for output, bucket, block in overlapped(functools.partial(self._kept, *each) for each in arriving):
            found[output][bucket].append(block)
        return found

    def _kept(self, output: str, bucket: int, block: Block) -> tuple[str, int, Block]:
        with self._lock:
            self._room -= block.size
            fits = self._room >= 0
        return output, bucket, Block(block.frame(), block.rows, block.size) if fits else self._spill(block)
