"""The sizes that a FITS file's headers state. astropy trusts them, and can then loop for ever."""

import io
import math
import re
from typing import IO

from starsweep.errors import StarsweepError

_BLOCK, _CARD = 2880, 80
_MOST_AXES_OR_COLUMNS = 999  # by the FITS standard
_SIZE = re.compile(rb"(BITPIX|NAXIS\d*|TFIELDS|[PG]COUNT) *= *([+-]?\d+)")
_END = re.compile(rb"(?:.{80})*?END {5}", re.DOTALL)


def _data_bytes(block: bytes) -> int:
    """From a header's first block, where the standard puts these keywords."""
    cards = (_SIZE.match(block, start, start + _CARD) for start in range(0, _BLOCK, _CARD))
    sizes = {card[1].decode(): int(card[2]) for card in cards if card}
    bits = abs(sizes.pop("BITPIX", 8))
    for keyword, size in sizes.items():
        if size < 0 or (keyword in ("NAXIS", "TFIELDS") and size > _MOST_AXES_OR_COLUMNS):
            raise StarsweepError(f"a damaged FITS header ({keyword} = {size})")
    axes = [sizes.get(f"NAXIS{n + 1}", 0) for n in range(sizes.get("NAXIS", 0))] or [0]
    return bits // 8 * sizes.get("GCOUNT", 1) * (sizes.get("PCOUNT", 0) + math.prod(axes))


def require_possible_sizes(file: IO[bytes]) -> None:
    end, start = file.seek(0, io.SEEK_END), 0
    while start < end:
        file.seek(start)
        if not (block := file.read(_BLOCK)).startswith((b"SIMPLE", b"XTENSION")):
            return
        size = _data_bytes(block)
        while block and not _END.match(block):
            block = file.read(_BLOCK)
        start = file.tell() + size + -size % _BLOCK
