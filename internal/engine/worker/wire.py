"""The little protobuf that pylance leaves to its caller."""

from collections.abc import Iterator

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def encode(*fields: tuple[int, int | bytes]) -> bytes:
    """Makes a message of fields, each given by its number and its value."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [varint(number << 3 | VARINT), varint(value)]
        else:
            parts += [varint(number << 3 | DELIMITED), varint(len(value)), value]
    return b"".join(parts)


def read_varint(message: bytes, at: int) -> tuple[int, int]:
    """Returns the value, and the position behind it."""
    value = 0
    for shift, position in enumerate(range(at, len(message))):
        value |= (message[position] & 0x7F) << 7 * shift
        if message[position] < 0x80:
            return value, position + 1
    raise ValueError("a message is cut short")


def integers(message: bytes) -> Iterator[tuple[int, int]]:
    """Yields the number and the value of each integer field."""
    at = 0
    while at < len(message):
        tag, at = read_varint(message, at)
        kind = tag & 7
        if kind in (FIXED64, FIXED32):
            at += 8 if kind == FIXED64 else 4
            continue
        value, at = read_varint(message, at)
        if kind == VARINT:
            yield tag >> 3, value
        else:
            at += value
