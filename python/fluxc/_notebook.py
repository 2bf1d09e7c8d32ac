"""Shows a result as HTML. Every name and cell is escaped."""

import json
from html import escape

from fluxc._native import Held

_END_ROWS = 10
_LONGEST_CELL = 200
_FAINT = "opacity:0.6;font-weight:normal"


def _spelled(value: object) -> str:
    match value:
        case None:
            return "na"
        case bool():
            return str(value).lower()
        case list():
            return f"[{', '.join(map(_spelled, value))}]"
        case dict():
            return f"{{ {', '.join(f'{name}: {_spelled(field)}' for name, field in value.items())} }}"
    return str(value)


def _cell(value: object, kind: str) -> str:
    text = _spelled(value)
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
    style = f"text-align:{'left' if kind == 'str' else 'right'};{_FAINT if value is None else ''}"
    return f'<td style="{style}">{escape(text)}</td>'


def _rows(held: Held, start: int, stop: int) -> str:
    # Numbers keep Flux's own spelling.
    decoded = json.loads(held.json(start, stop), parse_float=str, parse_int=str)
    form, kinds = held.form(), held.column_kinds()
    rows = [decoded] if form in ("Scalar", "Record") else decoded
    cells = ([row] if form in ("Scalar", "List") else row.values() for row in rows)
    return "".join(f"<tr>{''.join(map(_cell, row, kinds))}</tr>" for row in cells)


def as_html(held: Held) -> str:
    if parts := held.parts():
        return "".join(f"<h4>{escape(name)}</h4>{as_html(part)}" for name, part in parts)
    if held.form() == "Chart":
        return held.svg()
    table, kinds = held.tables()[0], held.column_kinds()
    names = "".join(f"<th>{escape(name)}</th>" for name in table.names())
    under = "".join(f'<th style="{_FAINT}">{escape(kind)}</th>' for kind in kinds)
    count = len(table)
    if count <= 2 * _END_ROWS:
        body = _rows(held, 0, count)
    else:
        gap = f"<tr>{'<td>⋮</td>' * len(kinds)}</tr>"
        body = _rows(held, 0, _END_ROWS) + gap + _rows(held, count - _END_ROWS, count)
    size = f'<small style="{_FAINT}">{count:,} row{"" if count == 1 else "s"}</small>'
    head = f"<thead><tr>{names}</tr><tr>{under}</tr></thead>"
    # Without these classes, a notebook would typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><table class="dataframe">{head}<tbody>{body}</tbody></table>{size}</div>'
