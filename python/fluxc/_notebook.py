"""Shows a result as HTML. Every name and cell is escaped."""

from html import escape

from fluxc._native import Held

_END_ROWS = 10
_FAINT = "opacity:0.6;font-weight:normal"


def _cell(text: str | None, column: tuple[str, str]) -> str:
    style = f"text-align:{'left' if column[1] == 'str' else 'right'};{_FAINT if text is None else ''}"
    return f'<td style="{style}">{"na" if text is None else escape(text)}</td>'


def _rows(held: Held, start: int, stop: int) -> str:
    columns, rows = held.spelled(start, stop)
    return "".join(f"<tr>{''.join(map(_cell, row, columns))}</tr>" for row in rows)


def as_html(held: Held) -> str:
    if parts := held.parts():
        return "".join(f"<h4>{escape(name)}</h4>{as_html(part)}" for name, part in parts)
    if held.form() == "Chart":
        return held.svg()
    table, kinds = held.tables()[0], [kind for _, kind in held.spelled(0, 0)[0]]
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
