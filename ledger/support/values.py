"""JSON that keeps every value exact: fractions are Decimals, and any Python string survives."""

import copy
import dataclasses
import hashlib
import json
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from functools import cache, partial
from typing import Any, ClassVar, NoReturn, TypeVar

import msgspec
from msgspec.structs import astuple

T = TypeVar("T")

MAX_DEPTH = 100


def _as_its_base(value: object) -> object:
    """Return a subclass of `str`, `int` or `float` as the plain type.

    Frameworks return their own subclasses of plain types, which msgspec refuses.
    """
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=_as_its_base)
_sorting = msgspec.json.Encoder(
    decimal_format="number", enc_hook=_as_its_base, order="deterministic"
)
_builtins = partial(msgspec.to_builtins, builtin_types=(Decimal,), enc_hook=_as_its_base)
_SCALARS = {str, int, bool, Decimal, type(None)}
_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class Record(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Base of everything stored. A default is part of the format: it is not written out."""


class Result(msgspec.Struct):
    """Base of what a command works out, which stays typed until it is printed."""

    spliced: ClassVar[tuple[str, ...]] = ()
    """Fields whose own keys stand in their place in `data`, if they have any."""

    def data(self) -> dict[str, Any]:
        """What `--json` prints. A field that is `UNSET` is left out."""
        data: dict[str, Any] = {}
        for name, value in zip(self.__struct_encode_fields__, astuple(self), strict=True):
            if name in self.spliced:
                data |= _data(value) or {}
            elif value is not msgspec.UNSET:
                data[name] = _data(value)
        return data


def _data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _data(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_data, value))
    return value.data() if isinstance(value, Result) else value


def encode(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        return _encode_escaping(_builtins(value)).encode()


def encode_lines(values: Sequence[object]) -> bytes:
    try:
        return _encoder.encode_lines(values)
    except UnicodeEncodeError:
        return b"".join(encode(value) + b"\n" for value in values)


def to_text(value: object) -> str:
    return encode(value).decode()


def decode(data: bytes, kind: type[T]) -> T:
    """Read JSON that Ledger wrote. Raises `ValueError` or `msgspec.DecodeError`."""
    try:
        value: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        if b"\\ud" not in data.lower():
            raise
        # msgspec refuses lone surrogates, which models do emit.
        loose = json.loads(data, parse_float=Decimal, parse_constant=_refuse_constant)
        return msgspec.convert(loose, kind)
    return value


def parse(text: str) -> Any:
    """Read JSON from outside. Raises `ValueError` with the cause."""
    data = text.encode(errors="backslashreplace")
    if _too_deep(data):
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
    try:
        return decode(data, object)
    except (msgspec.DecodeError, InvalidOperation) as error:
        if isinstance(error, InvalidOperation):
            raise ValueError("a number is out of range") from None
        raise ValueError(str(error).removeprefix("JSON is malformed: ")) from None


def plain(value: object) -> Any:
    """A private copy of `value` as the store would give it back."""
    return decode(encode(value), object)


def with_floats(value: object) -> Any:
    """Return a value as other people's code would have read it from JSON."""
    return json.loads(encode(value))


def with_sorted_sets(value: object) -> Any:
    """Return a value with its sets sorted, since their order differs between processes."""
    if isinstance(value, dict) and _SCALARS.issuperset(map(type, value.values())):
        return value
    return value if _is_in_order(value) else _sorted_sets(value)


def to_repeatable_text(value: object) -> str:
    """Return a value as JSON with its sets sorted."""
    data = encode(value)
    outermost = value.values() if isinstance(value, dict) else [value]
    # A set is written in brackets, so there is none if those are all of the outermost lists.
    if data.count(b"[") > [*map(type, outermost)].count(list) and not _is_in_order(value):
        data = encode(_sorted_sets(value))
    return data.decode()


def _is_in_order(value: object) -> bool:
    """Return whether a value surely has no set that needs sorting."""
    # msgspec can sort sets only along with the keys of dicts, whose order is the author's.
    inside = [*value.values()] if isinstance(value, dict) else value
    try:
        # The first is quicker, and enough where there is no dict inside.
        return _sorting.encode(inside) == _encoder.encode(inside) or bool(
            _builtins(inside, order="deterministic") == _builtins(inside)
        )
    except (TypeError, ValueError):
        return False


def _sorted_sets(value: Any) -> Any:
    if isinstance(value, set | frozenset) and value:
        members = [_sorted_sets(member) for member in value]
        return sorted(members, key=None if {*map(type, members)} == {int} else encode)
    if isinstance(value, dict):
        return {key: _sorted_sets(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and value:
        return [_sorted_sets(item) for item in value]
    if isinstance(value, msgspec.Struct):
        value = copy.copy(value)
        for name in value.__struct_fields__:
            msgspec.structs.force_setattr(value, name, _sorted_sets(getattr(value, name)))
    elif dataclasses.is_dataclass(value):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, _sorted_sets(getattr(value, field.name)))
    return value


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def make_id(*parts: object) -> str:
    """The id of a run or trial, fixed by what names it."""
    return digest(encode(parts))[:24]


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, float_hook=Decimal)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _encode_escaping(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(str(key))}:{_encode_escaping(v)}" for key, v in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_encode_escaping, value)) + "]"
    return json.dumps(value) if isinstance(value, str) else to_text(value)


def _too_deep(data: bytes) -> bool:
    if len(data) <= MAX_DEPTH or data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(unescaped.translate(_BRACKETS, _NOT_STRUCTURE).split(b'"')[::2])
    for peeled in range(MAX_DEPTH + 1):
        if b"[]" not in brackets:
            return brackets.count(b"[") > MAX_DEPTH - peeled
        brackets = brackets.replace(b"[]", b"")
    return True
