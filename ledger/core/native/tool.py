"""A typed function as a tool: its schema, and the checking of its arguments."""

import inspect
import typing
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from ledger.core.suite import ToolSchema
from ledger.support.errors import LedgerError, ToolError
from ledger.support.values import decode, encode

# Past this, Decimal arithmetic at its default precision starts to raise inside tools.
_LARGEST_NUMBER = 10**15
_NO_DECIMAL = {str, int, bool, type(None)}


class Tool:
    def __init__(self, function: Callable[..., object], *, irreversible: bool = False) -> None:
        self.function = function
        self._irreversible = irreversible
        self.name = function.__name__
        if not inspect.getdoc(function):
            raise LedgerError(f"tool {self.name} needs a docstring: it is what the agent reads")

    @cached_property
    def schema(self) -> ToolSchema:
        _, components = msgspec.json.schema_components([self._arguments], ref_template="{name}")
        looping: dict[str, Any] = {}
        parameters = _inlined(components[self._arguments.__name__], components, (), looping)
        parameters.pop("title", None)
        if looping:
            parameters["$defs"] = looping
        description = inspect.getdoc(self.function) or ""
        return ToolSchema(self.name, description, parameters, self._irreversible)

    def bind(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the function's own types; refuses the call if they do not fit."""
        try:
            typed = decode(encode(_whole_numbers_as_ints(arguments)), self._arguments)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise ToolError(f"bad arguments for {self.name}: {error}") from None
        bound = msgspec.structs.asdict(typed)
        for value in bound.values():
            if value is not None and type(value) is not str:
                _refuse_wild_numbers(value)
        return bound

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        fields: list[Any] = []
        for parameter in list(inspect.signature(self.function).parameters.values())[1:]:
            if parameter.name not in hints:
                raise LedgerError(f"tool {self.name}: parameter {parameter.name} needs a type")
            default = () if parameter.default is parameter.empty else (parameter.default,)
            fields.append((parameter.name, hints[parameter.name], *default))
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)


def _inlined(
    schema: Any, components: dict[str, Any], within: tuple[str, ...], looping: dict[str, Any]
) -> Any:
    """Return a schema with money as a number, and without references, which some servers lack.

    A type that holds itself cannot be written out, so it is referred to, and put in `looping`.
    `jsonref` would make it a cycle, which JSON cannot hold.
    """
    if isinstance(schema, list):
        return [_inlined(item, components, within, looping) for item in schema]
    if not isinstance(schema, dict):
        return float(schema) if isinstance(schema, Decimal) else schema
    schema = dict(schema)
    if isinstance(name := schema.get("$ref"), str):
        if name in within and name not in looping:
            looping[name] = {}
            looping[name] = _inlined(components[name], components, (name,), looping)
        if name in looping:
            return {**schema, "$ref": f"#/$defs/{name}"}
        del schema["$ref"]
        schema, within = {**components[name], **schema}, (*within, name)
    if schema.get("format") == "decimal":
        del schema["format"]
        schema["type"] = "number"
    if isinstance(options := schema.get("enum"), list) and all(isinstance(o, str) for o in options):
        schema["type"] = "string"
    return {key: _inlined(value, components, within, looping) for key, value in schema.items()}


def _whole_numbers_as_ints(value: Any) -> Any:
    """Return a value with its whole decimals as ints.

    JSON Schema counts 2.0 as an integer, and msgspec does not.
    """
    if isinstance(value, dict):
        if _NO_DECIMAL.issuperset(map(type, value.values())):
            return value
        return {key: _whole_numbers_as_ints(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers_as_ints(item) for item in value]
    if isinstance(value, Decimal) and value.copy_abs() < _LARGEST_NUMBER and value == int(value):
        return int(value)
    return value


def _refuse_wild_numbers(value: object) -> None:
    if isinstance(value, (Decimal, int, float)):
        number = Decimal(value)
        if not number.is_finite() or number.copy_abs() >= _LARGEST_NUMBER:
            raise ToolError("a number is out of range")
    elif isinstance(value, msgspec.Struct):
        _refuse_wild_numbers(msgspec.structs.astuple(value))
    elif isinstance(value, dict):
        _refuse_wild_numbers(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_wild_numbers(item)
