"""Integers of variable length, as ORC's footers and Avro's blocks have them: seven bits a byte, the lowest first."""

_MOST_BYTES = 10


def read_varint(data: bytes, place: int) -> tuple[int, int]:
    """The number at a place, and the place after it."""
    value = 0
    for count, byte in enumerate(data[place : place + _MOST_BYTES]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, place + count + 1
    raise ValueError("it is cut short or damaged.")


def read_signed_varint(data: bytes, place: int) -> tuple[int, int]:
    """Its sign is in the lowest bit."""
    value, place = read_varint(data, place)
    return (value >> 1) ^ -(value & 1), place
