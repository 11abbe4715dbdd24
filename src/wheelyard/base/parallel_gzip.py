"""gzip on several processors, with the same bytes on every run and for any number of them.

zlib-ng's threaded writer is quicker, but its output changes with the number of threads, and an sdist must be
reproducible.
"""

from __future__ import annotations

import contextlib
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, cast

from wheelyard.base import host

# The magic number and deflate; no flags, no time and no options; an unknown system.
_HEADER = b"\x1f\x8b\x08" + bytes(6) + b"\xff"


@contextlib.contextmanager
def writer(output: IO[bytes]) -> Iterator[IO[bytes]]:
    """A stream that compresses into `output`. Each write is deflated apart from the others."""
    output.write(_HEADER)
    with ThreadPoolExecutor(host.cpus()) as pool:
        blocks = _Blocks(output, pool)
        yield cast("IO[bytes]", blocks)
        blocks.finish()


def _deflate(block: bytes, ending: int = zlib.Z_SYNC_FLUSH) -> bytes:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return deflater.compress(block) + deflater.flush(ending)


class _Blocks:
    def __init__(self, output: IO[bytes], pool: ThreadPoolExecutor) -> None:
        self._output = output
        self._pool = pool
        self._pending: deque[Future[bytes]] = deque()
        self._crc = 0
        self._length = 0

    def write(self, block: bytes) -> None:
        self._crc = zlib.crc32(block, self._crc)
        self._length += len(block)
        self._pending.append(self._pool.submit(_deflate, block))
        if len(self._pending) > 2 * host.cpus():
            self._output.write(self._pending.popleft().result())

    def finish(self) -> None:
        self._output.writelines(future.result() for future in self._pending)
        self._output.write(_deflate(b"", zlib.Z_FINISH))
        self._output.write(struct.pack("<II", self._crc, self._length & 0xFFFFFFFF))
