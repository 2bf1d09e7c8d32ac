"""Takes a Polars frame's categorical columns as it stores them.

Polars' own export renumbers every cell of such a column, which takes longer than most queries do.
"""

import sys
from typing import Any

from fluxc._native import Batches

#: With fewer rows for each category, the export is as quick, and leaves out the categories that other frames use.
_ROWS_PER_CATEGORY = 32
_FEWEST_ROWS = 10_000


def with_stored_categories(name: str, frame: Any) -> Batches | None:
    """`None` if it is no such frame."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(frame, polars.DataFrame) or frame.height < _FEWEST_ROWS:
        return None
    columns, dictionaries = frame.get_columns(), {}
    for at, column in enumerate(columns):
        categories = getattr(column.dtype, "categories", None)
        if categories is None:
            continue
        entries = categories if isinstance(categories, polars.Series) else categories.to_series()
        if len(entries) * _ROWS_PER_CATEGORY <= frame.height and not entries.null_count():
            dictionaries[column.name] = Batches(name, entries.rechunk().to_frame())
            columns[at] = column.to_physical()
    if not dictionaries:
        return None
    return Batches(name, polars.DataFrame(columns)).with_dictionaries(dictionaries, Batches.empty_like(frame.clear()))
