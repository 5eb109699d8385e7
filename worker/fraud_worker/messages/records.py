"""Validates JSON records in the user's own layout. No error quotes a value, which could be a card number."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as schema

LARGEST_AMOUNT = 1e15
LARGEST_NUMBER = 1e30
LONGEST_ID = 512
MILLISECONDS_ABOVE = 2e10
_EPOCH_TEXT = re.compile(r"\d{9,13}(\.\d+)?")
"""Nine digits at least, so that 20240101 is not read as a moment in 1970."""
_NOT_A_TIME = "must be RFC 3339, or epoch seconds or milliseconds, from 1970 on"

Record = dict[str, Any]


class Rejection(NamedTuple):
    """Why a record is a dead letter."""

    cause: str
    """One of CAUSES."""
    detail: str


CAUSES = ("empty", "too_large", "not_json", "missing_field", "bad_field", "future_time", "conflicting_id", "over_limit")


def epoch_seconds(value: object) -> float:
    if type(value) is str and value[4:5] == "-":
        try:
            moment = datetime.fromisoformat(value.upper())
        except ValueError:
            raise ValueError(_NOT_A_TIME) from None
        if (seconds := (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()) >= 0:
            return seconds
    elif type(value) is int or type(value) is float:
        if 0 <= value < 1000 * MILLISECONDS_ABOVE:
            return value / 1000 if value > MILLISECONDS_ABOVE else float(value)
    elif type(value) is str and _EPOCH_TEXT.fullmatch(value):
        return epoch_seconds(float(value))
    raise ValueError(_NOT_A_TIME)


def _whole_number_text(value: object) -> str:
    # Above 2**53 a float has lost digits, so it no longer names one card.
    if (type(value) is int and value.bit_length() <= LONGEST_ID) or (
        type(value) is float and value.is_integer() and abs(value) <= 2**53
    ):
        return str(int(value))
    raise ValueError


def _scalar_text(value: object) -> str:
    if type(value) is bool or (type(value) is float and abs(value) < 2**53 and not value.is_integer()):
        return str(value).lower()
    return _whole_number_text(value)


def _either(message: str, *choices: CoreSchema) -> CoreSchema:
    return schema.union_schema(
        list(choices), mode="left_to_right", custom_error_type="bad_field", custom_error_message=message
    )


def _number(largest: float, strict: bool = False) -> CoreSchema:
    return schema.float_schema(allow_inf_nan=False, ge=-largest, le=largest, strict=strict)


_WHOLE = schema.no_info_plain_validator_function(_whole_number_text)
_ANY_TEXT = schema.str_schema(strict=True)
_BLANK = schema.no_info_after_validator_function(lambda _: None, schema.literal_schema([""]))

ID = _either(
    f"must be an integer, or a string of 1 to {LONGEST_ID} characters",
    schema.str_schema(strict=True, min_length=1, max_length=LONGEST_ID),
    _WHOLE,
)
ENTITY = _either("must be a string or an integer", _ANY_TEXT, _WHOLE)
CATEGORY = _either(
    "must be a string, a number or a boolean", _ANY_TEXT, schema.no_info_plain_validator_function(_scalar_text)
)
TIME = schema.no_info_plain_validator_function(epoch_seconds)
AMOUNT = _either(
    f"must be a finite number within {LARGEST_AMOUNT:g} of zero",
    _number(LARGEST_AMOUNT, strict=True),
    schema.chain_schema([_ANY_TEXT, _number(LARGEST_AMOUNT)]),
)
NUMBER = _either(f"must be a finite number within {LARGEST_NUMBER:g} of zero", _number(LARGEST_NUMBER), _BLANK)


class RecordReader:
    """Reads the named fields, by dotted path, into flat dicts. An optional field that is absent reads as None."""

    def __init__(self, required: Mapping[str, CoreSchema], optional: Mapping[str, CoreSchema], size_limit: int) -> None:
        lenient = {
            name: schema.with_default_schema(schema.nullable_schema(kind), default=None)
            for name, kind in optional.items()
        }
        fields = {
            name: schema.typed_dict_field(kind, validation_alias=_paths(name))
            for name, kind in (lenient | dict(required)).items()
        }
        validator = SchemaValidator(schema.typed_dict_schema(fields), {"cache_strings": "keys"})
        self._validate = validator.validate_json
        self._size_limit = size_limit

    def read(self, values: Sequence[bytes | None]) -> list[Any]:
        """A Record or a Rejection for each value."""
        validate, limit = self._validate, self._size_limit
        records: list[Record | Rejection] = []
        for value in values:
            if not value:
                records.append(Rejection("empty", "the record has no value"))
            elif len(value) > limit:
                records.append(Rejection("too_large", f"{len(value)} bytes is past limits.record_bytes, {limit}"))
            else:
                try:
                    records.append(validate(value))
                except ValidationError as error:
                    records.append(_explain(error))
        return records


def _paths(name: str) -> list[list[str | int]] | None:
    """A dotted name is a key of its own, or else a path."""
    return [[name], [*name.split(".")]] if "." in name else None


def _explain(error: ValidationError) -> Rejection:
    first = error.errors(include_url=False, include_input=False, include_context=False)[0]
    if not first["loc"]:
        return Rejection("not_json", f"not a JSON object in UTF-8, nested at most 200 deep: {first['msg']}")
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return Rejection("missing_field", f"{field}: is missing")
    return Rejection("bad_field", f"{field}: {first['msg'].removeprefix('Value error, ')}")
