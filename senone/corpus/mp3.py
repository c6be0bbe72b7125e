"""MP3 files whose bit rate varies and which do not give their length, as programs that write to a pipe leave them.

libsndfile would judge the length by the first frame's size, and stop there.
"""

import io
from collections.abc import Iterator

_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),  # MPEG-1
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_RATES = {3: (44100, 48000, 32000, 0), 2: (22050, 24000, 16000, 0), 0: (11025, 12000, 8000, 0)}  # By MPEG version.
_SAMPLED_BYTES = 24_000


def with_length(file: io.BufferedIOBase) -> io.BytesIO | None:
    """A copy of such a file, headed by a Xing frame that counts its frames. None for any other file."""
    file.seek(0)
    tag = file.read(10)
    start = 10 + sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1])) if tag[:3] == b"ID3" else 0
    file.seek(start)
    if not _size(header := file.read(4)):
        return None
    head = header + file.read(_SAMPLED_BYTES)
    if any(mark in head[:48] for mark in (b"Xing", b"Info")):
        return None
    rates = {each[2] >> 4 for each in _headers(head)}
    if len(rates) == 1 and rates != {1}:  # The lowest is what silence gets.
        return None
    data = head + file.read()
    mono, is_first_version = header[3] >> 6 == 3, header[1] >> 3 & 3 == 3
    side_bytes = (17 if mono else 32) if is_first_version else (9 if mono else 17)
    own = bytes([0xFF, header[1] | 1, 0x90 | header[2] & 0x0C, header[3]])  # No checksum, and a rate with room enough.
    count = sum(1 for _ in _headers(data))
    frame = own + bytes(side_bytes) + b"Xing" + (1).to_bytes(4) + count.to_bytes(4)
    return io.BytesIO(frame.ljust(_size(own), b"\0") + data)


def _headers(data: bytes) -> Iterator[bytes]:
    position = 0
    while position >= 0:
        if size := _size(header := data[position : position + 4]):
            yield header
            position += size
        else:
            position = data.find(data[:2], position + 1)


def _size(header: bytes) -> int:
    """Of the layer III frame with this header, or 0 if it is none."""
    if len(header) < 4 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2 or (version := header[1] >> 3 & 3) == 1:
        return 0
    kilobits, rate = _KILOBITS[version == 3][header[2] >> 4], _RATES[version][header[2] >> 2 & 3]
    return (144_000 if version == 3 else 72_000) * kilobits // rate + (header[2] >> 1 & 1) if kilobits and rate else 0
