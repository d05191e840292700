"""Turning the JSON of an outcome into its dataclass, by the class's annotations."""

import functools
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


def build(outcome: type[T], members: dict[str, Any]) -> T:
    """Members that the class has no field for go into its field `more`. A class without one has a field for each."""
    types = _types_of(cast(type, outcome))
    fields: dict[str, Any] = {}
    for name, value in members.items():
        if name in types:
            fields[name] = _convert(types[name], value)
        else:
            fields.setdefault("more", {})[name] = value
    return outcome(**fields)


@functools.cache
def _types_of(outcome: type) -> dict[str, Any]:
    return get_type_hints(outcome)


def _convert(annotation: Any, value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    if is_dataclass(annotation):
        return build(cast(type, annotation), cast(dict[str, Any], value))

    origin = get_origin(annotation)
    if origin is list:
        return [_convert(get_args(annotation)[0], item) for item in value]
    if origin is UnionType:
        # The only union that holds a class is `Class | None`.
        return _convert(get_args(annotation)[0], value)
    return value
