"""Compares and spells Arrow values. Python's own would lose nanoseconds, NaN and -0."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .findings import UncheckedError

# The names of a field and of the fields above it, from the top.
Path = tuple[str, ...]

UNITS = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}
BITS = {16: pa.uint16(), 32: pa.uint32(), 64: pa.uint64()}


def quoted(path: Sequence[str]) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in path)


def plain(array: Any) -> pa.Array:
    """Returns the values in one piece, without extension type or dictionary."""
    if isinstance(array, pa.ChunkedArray):
        return plain(array.chunk(0) if array.num_chunks == 1 else array.combine_chunks())
    if isinstance(array, pa.ExtensionArray):
        return plain(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return plain(array.dictionary_decode())
    return array


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and not pa.types.is_struct(kind))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def is_blob(field: pa.Field) -> bool:
    """Takes a field as scanned, where a blob is a struct that tells its place in a file."""
    return pa.types.is_struct(field.type) and b"lance-encoding:blob" in (field.metadata or {})


def as_list(array: pa.Array) -> pa.Array:
    """Arrow's list functions do not take maps."""
    if isinstance(array, pa.MapArray):
        return array.view(pa.list_(array.type.field(0)))
    return array


def descend(array: Any, rows: pa.Array, path: Path) -> tuple[pa.Array, pa.Array]:
    """Returns the values at a path below array that are not null, and the row of each."""
    array = as_list(plain(array))
    rows = rows.filter(array.is_valid())
    array = array.drop_null()
    if not path:
        return array, rows
    if is_list(array.type):
        return descend(array.flatten(), rows.take(pc.list_parent_indices(array)), path[1:])
    return descend(array.field(path[0]), rows, path[1:])


def same(field: pa.Field, a: Any, b: Any) -> bool:
    """Compares bit for bit, but for blobs, whose places change when they move."""
    if is_blob(field):
        return True
    a = as_list(plain(a))
    b = as_list(plain(b))
    if a.type != b.type or not a.is_valid().equals(b.is_valid()):
        return False
    a = a.drop_null()
    b = b.drop_null()
    if pa.types.is_struct(a.type):
        return all(same(child, a.field(i), b.field(i)) for i, child in enumerate(a.type))
    if is_list(a.type):
        lengths_agree = pc.list_value_length(a).equals(pc.list_value_length(b))
        return lengths_agree and same(a.type.field(0), a.flatten(), b.flatten())
    if pa.types.is_floating(a.type):
        bits = BITS[a.type.bit_width]
        return bool(a.view(bits).equals(b.view(bits)))
    return bool(a.equals(b))


def text_literal(text: str) -> str:
    """Hexadecimal needs no escapes, whatever the text holds."""
    return f"arrow_cast(X'{text.encode().hex()}', 'Utf8')"


def literals(array: pa.Array) -> list[str]:
    """Spells values, none of them null, in Lance's SQL."""
    kind = array.type
    if is_text(kind):
        return [text_literal(text) for text in array.to_pylist()]
    if pa.types.is_fixed_size_binary(kind):
        name = f"FixedSizeBinary({kind.byte_width})"
        return [f"arrow_cast({data}, '{name}')" for data in literals(array.cast(pa.binary()))]
    if is_bytes(kind):
        return [f"X'{data.hex()}'" for data in array.to_pylist()]
    if pa.types.is_temporal(kind):
        integers = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        return [f"arrow_cast({number}, '{type_name(kind)}')" for number in literals(integers)]
    if pa.types.is_decimal(kind) and kind.scale < 0:  # no text can be cast to it
        whole = pa.array(array.to_pylist(), pa.decimal256(76, 0))
        return [f"arrow_cast({number}, '{type_name(kind)}')" for number in literals(whole)]
    if pa.types.is_decimal(kind):
        texts = [format(number, "f") for number in array.to_pylist()]
    elif pa.types.is_floating(kind):
        texts = [repr(number) for number in array.cast(pa.float64()).to_pylist()]
    else:
        texts = array.cast(pa.string()).to_pylist()
    return [f"arrow_cast('{text}', '{type_name(kind)}')" for text in texts]


def type_name(kind: pa.DataType) -> str:
    if pa.types.is_boolean(kind):
        return "Boolean"
    if pa.types.is_signed_integer(kind):
        return f"Int{kind.bit_width}"
    if pa.types.is_unsigned_integer(kind):
        return f"UInt{kind.bit_width}"
    if pa.types.is_floating(kind):
        return f"Float{kind.bit_width}"
    if pa.types.is_decimal(kind):
        return f"Decimal{kind.bit_width}({kind.precision}, {kind.scale})"
    if pa.types.is_date(kind):
        return f"Date{kind.bit_width}"
    if pa.types.is_time(kind):
        return f"Time{kind.bit_width}({UNITS[kind.unit]})"
    if pa.types.is_duration(kind):
        return f"Duration({UNITS[kind.unit]})"
    if pa.types.is_timestamp(kind):
        zone = f'Some("{kind.tz}")' if kind.tz else "None"
        return f"Timestamp({UNITS[kind.unit]}, {zone})"
    raise UncheckedError(f"lancekeeper cannot look up a value of type {kind}")
