"""What a struct's types tell that its rows, as JSON, cannot."""

from collections.abc import Iterator

from msgspec import Struct, inspect

from ledger.core.task import FieldType

_IMMUTABLE = (
    *(inspect.StrType, inspect.IntType, inspect.FloatType, inspect.BoolType, inspect.NoneType),
    *(inspect.DateType, inspect.DateTimeType, inspect.TimeType, inspect.TimeDeltaType),
    *(inspect.DecimalType, inspect.UUIDType, inspect.LiteralType, inspect.EnumType),
)


def field_types(kind: type[Struct]) -> dict[str, FieldType]:
    """Return the types of a struct's fields by path, as `Comparison.types` has them."""
    return {".".join(path): found for path, found in _within(inspect.type_info(kind), (), ())}


def is_flat(kind: type[Struct]) -> bool:
    """Return whether a struct holds only immutable values, so that its copies share nothing."""
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    has_more = kind.__struct_config__.dict or hasattr(kind, "__post_init__")
    return not has_more and all(_is_immutable(field.type) for field in described.fields)


def _is_immutable(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.Metadata):
        return _is_immutable(kind.type)
    if isinstance(kind, inspect.UnionType):
        return all(map(_is_immutable, kind.types))
    return isinstance(kind, _IMMUTABLE)


def _within(
    kind: inspect.Type, path: tuple[str, ...], around: tuple[type, ...]
) -> Iterator[tuple[tuple[str, ...], FieldType]]:
    match kind:
        case inspect.DateTimeType() | inspect.TimeType():
            yield path, "time"
        case inspect.DecimalType():
            yield path, "decimal"
        case inspect.Metadata():
            yield from _within(kind.type, path, around)
        case inspect.UnionType():
            for member in kind.types:
                yield from _within(member, path, around)
        case inspect.CollectionType():
            if isinstance(kind, inspect.SetType | inspect.FrozenSetType):
                yield path, "set"
            yield from _within(kind.item_type, (*path, "*"), around)
        case inspect.DictType():
            yield from _within(kind.value_type, (*path, "*"), around)
        case inspect.TupleType():
            for place, item in enumerate(kind.item_types):
                yield from _within(item, (*path, str(place)), around)
        case (
            inspect.StructType()
            | inspect.DataclassType()
            | inspect.TypedDictType()
            | inspect.NamedTupleType()
        ) if kind.cls not in around:
            as_list = isinstance(kind, inspect.NamedTupleType) or getattr(kind, "array_like", False)
            for place, field in enumerate(kind.fields):
                name = str(place) if as_list else field.encode_name
                yield from _within(field.type, (*path, name), (*around, kind.cls))
