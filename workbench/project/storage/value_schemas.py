"""The schemas of the JSON values in a project file, formats 1 to 3.

A schema's fields have the names of its value type's fields. The stored key is that name unless
`field(name=...)` gives another, so a renamed field keeps its key. A new field needs a default.
Run fingerprints and the change history compare these values, so `int` and `float` are kept apart.
"""

import json
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from msgspec import Struct, ValidationError, convert, structs, to_builtins

from workbench.data.experiments import Experiments
from workbench.data.readers.table import TableReadOptions
from workbench.data.settings import ColumnMetadata, ColumnSettings, RowFilter
from workbench.data.timeseries.lags import Timeline
from workbench.errors import InvalidParameterError
from workbench.graph.knowledge import Knowledge
from workbench.messages import quote_name
from workbench.model.bins import Bins
from workbench.model.overrides import Override


class ColumnReference:
    """A column: its id in the file, its name in memory."""

    def __init__(self, key: int | str) -> None:
        self.key = key


type Columns = tuple[ColumnReference, ...]
type ColumnPairs = tuple[tuple[ColumnReference, ColumnReference], ...]
type EdgeValues = tuple[tuple[ColumnReference, ColumnReference, int | float], ...]
type Assignments = tuple[tuple[ColumnReference, str], ...]
type Probabilities = tuple[tuple[str, int | float], ...]


class ValueSchema(Struct):
    """Converts between `value_type` and JSON. Without a `value_type`, a decoded value is the schema itself."""

    value_type: ClassVar[Any] = None

    @classmethod
    def encode(cls, value: object, ids: Mapping[str, int] | None = None) -> Any:
        """Return `value` as JSON builtins. Columns are given by their `ids`, or by name if that is None.

        Raise InvalidParameterError if `value` violates the schema, or names a column that `ids` lacks.
        """
        try:
            if cls.value_type and not isinstance(value, cls.value_type | dict | None):
                raise ValidationError(f"Expected `{cls.value_type.__name__}`")
            return to_builtins(cls._convert(value, ids), enc_hook=lambda column: column.key)
        except ValidationError as error:
            raise InvalidParameterError(f"Cannot store {value!r}: {error}.", code="invalid_type") from error
        except KeyError as error:
            message = f"The table has no column {quote_name(error.args[0])}. Check the spelling."
            raise InvalidParameterError(message, code="unknown_column") from None

    @classmethod
    def decode(cls, data: object, names: Mapping[int, str] | None = None) -> Any:
        """Return the value that `data` stores. Raise ValueError or LookupError if it violates the schema."""
        return _build_value(cls._convert(data, names))

    @classmethod
    def encode_json(cls, value: object, ids: Mapping[str, int] | None = None) -> str:
        return json.dumps(cls.encode(value, ids))

    @classmethod
    def decode_json(cls, text: str, names: Mapping[int, str] | None = None) -> Any:
        return cls.decode(json.loads(text), names)

    @classmethod
    def encode_non_defaults(cls, value: object) -> dict[str, Any]:
        defaults = to_builtins(cls())
        return {key: item for key, item in cls.encode(value).items() if item != defaults[key]}

    @classmethod
    def _convert(cls, value: object, keys: Mapping[Any, Any] | None) -> ValueSchema | None:
        def translate_column(_: type, key: Any) -> ColumnReference:
            return ColumnReference(key if keys is None else keys[key])

        return None if value is None else convert(value, cls, from_attributes=True, dec_hook=translate_column)


def _build_value(value: Any) -> Any:
    match value:
        case ColumnReference():
            return value.key
        case tuple():
            return tuple(map(_build_value, value))
        case ValueSchema():
            fields = {name: _build_value(item) for name, item in structs.asdict(value).items()}
            return (value.value_type or type(value))(**fields)
    return value


class ReadingSchema(ValueSchema):
    value_type = TableReadOptions
    decimal: str | None = None
    blank_words: tuple[str, ...] | None = None
    merge_case: bool = True
    dates: str | None = None
    encoding: str | None = None
    sheet: str | None = None


class ColumnSettingsSchema(ValueSchema):
    value_type = ColumnSettings
    kind: Literal["number", "ordered", "category"] | None = None
    order: tuple[str, ...] = ()
    included: bool | None = None


class WordingSchema(ValueSchema):
    value_type = ColumnMetadata
    label: str = ""
    description: str = ""
    unit: str = ""


class RowFilterSchema(ValueSchema):
    value_type = RowFilter
    states: tuple[str, ...] | None = None
    low: int | float | None = None
    high: int | float | None = None


class BinsSchema(ValueSchema):
    value_type = Bins
    method: str = "quantiles"
    count: int = 4
    cuts: tuple[float, ...] = ()
    names: tuple[str, ...] = ()
    percentiles: tuple[float, ...] = ()
    target: ColumnReference | None = None
    merge: tuple[tuple[str, str], ...] = ()


class TimelineSchema(ValueSchema):
    value_type = Timeline
    time: ColumnReference | None
    unit: ColumnReference | None = None
    lags: int = 1
    detrend: bool = True


class ExperimentsSchema(ValueSchema):  # since format 3
    value_type = Experiments
    column: ColumnReference
    targets: tuple[tuple[str, ColumnReference], ...] = ()
    varying: Columns = ()


class KnowledgeSchema(ValueSchema):
    value_type = Knowledge
    required: ColumnPairs = ()
    forbidden: ColumnPairs = ()
    tiers: tuple[Columns, ...] = ()
    no_causes: Columns = ()
    no_effects: Columns = ()
    linked: ColumnPairs = ()


class OverrideSchema(ValueSchema):
    value_type = Override
    variable: ColumnReference
    line: Assignments | None = None
    probabilities: Probabilities = ()
    ruled_out: str | None = None
    reason: str = ""
    basis: str | None = None


# By field of the `columns` table.
COLUMN_SCHEMAS: Mapping[str, type[ValueSchema]] = {
    "settings": ColumnSettingsSchema,
    "wording": WordingSchema,
    "row_filter": RowFilterSchema,
    "bins": BinsSchema,
}
