"""Finds lists of items inside rows and blank cells that mean "as above", and has the table undo both."""

from dataclasses import replace

import polars as pl

from penchant.tables.orders.headers import Headers
from penchant.tables.orders.sample import Sample
from penchant.tables.platforms import named
from penchant.tables.reshaping import AsAbove, SpreadList
from penchant.tables.roles import squeeze

_SEPARATORS = "|;,\n"
_OF_AN_ORDER = ("order", "customer", "date", "status", "event", "undone", "currency")
_OF_A_LINE = ("item", "item_name", "item_category", "quantity", "price")
_FEW = 10


def find_list(sample: Sample, headers: Headers) -> SpreadList | None:
    """The step that spreads the items of each row, if rows hold several."""
    items = headers.every("item")
    plural, known = headers.every("list"), headers.platform.entries.items()
    patterns = {name: pattern for header, pattern in known for name in named(header, sample.cells.columns)}
    for column in items if "item" in headers.given else [*patterns, *plural, *items]:
        cells = sample.cells[column]
        if column in patterns:
            step = SpreadList(column, None, pattern=patterns[column])
        elif cells.dtype == pl.List or _holds_json(sample.text(column)):
            step = SpreadList(column, None)
        elif items in ([], [column]) and (separator := _separator(sample, headers, column)):
            step = SpreadList(column, separator)
        else:
            continue
        entries = step.entries(cells)["entry"].struct.unnest()
        # The first rows of a log of events may hold no purchase, and so lack the fields that the platform gives one.
        expected = [name.partition(".") for names in headers.platform.columns.values() for name in names]
        fields = [field.name for field in entries if field.count()]
        fields += [field for parent, _, field in expected if parent == column and field]
        return replace(step, fields=tuple(dict.fromkeys(fields)))
    return None


def _holds_json(text: pl.Series) -> bool:
    return bool(text.count()) and text.str.contains(r'(?s)^\[\s*(?:(?:\{\s*"|["\d]).*)?\]$').all()


def _separator(sample: Sample, headers: Headers, column: str) -> str | None:
    """Finds what separates the items in a cell. Names hold commas too, so under a header like `item` nothing does."""
    text = sample.text(column).drop_nulls()
    is_plural = squeeze(column).endswith(("s", "list", "basket", "cart"))
    orders = [sample.text(order).drop_nulls() for order in headers.every("order")[:1]]
    if text.is_empty() or any(2 * order.is_duplicated().sum() > len(order) for order in orders):
        return None
    for separator in _SEPARATORS if is_plural else _SEPARATORS[:2] if orders else "":
        if (_FEW if is_plural else 2) * text.str.contains(separator, literal=True).sum() >= len(text):
            return separator
    return None


def find_blanks(sample: Sample, headers: Headers) -> AsAbove | None:
    """The step that fills an order's later lines from its first, if they leave cells blank."""
    step = _grouping(sample, headers)
    if step is None:
        return None
    starts = pl.DataFrame([sample.text(name) for name in step.reads]).select(step.starts).to_series()
    later, heads = ~starts, starts & ~starts.shift(-1, fill_value=True)
    first_row = pl.select(pl.when(starts).then(pl.int_range(len(starts))).forward_fill()).to_series()
    of_order, of_line = (
        {name for role in roles for name in headers.every(role)} for roles in (_OF_AN_ORDER, _OF_A_LINE)
    )
    dense, sparse = list[str](), list[str]()
    for name in sample.cells.columns if later.any() else ():
        if name in of_line - {step.key} or sample.cells[name].dtype.is_nested():
            continue
        filled = sample.text(name).is_not_null()
        # A value on a later line makes the column the lines' own, unless it only repeats what belongs to the order.
        is_own = later & filled & ~(filled.gather(first_row) & (name in of_order))
        if name != step.key and (is_own.any() or not (later & ~filled).any()):
            continue
        if 2 * (heads & filled & ~filled.shift(-1, fill_value=True)).sum() > heads.sum():
            dense.append(name)
        elif name in of_order and (later & ~filled).any():
            sparse.append(name)
    if not dense:
        return None
    outlined = (name for name in step.guards if step.key_stands_once and _is_outlined(sample.text(name).filter(~later)))
    return replace(step, columns=(*dense, *sparse), throughout=tuple(outlined))


def _grouping(sample: Sample, headers: Headers) -> AsAbove | None:
    """How the lines of one order are told: by its id on each, or by the id or the date on the first alone."""
    orders = headers.every("order")
    anchors = [max(names, key=sample.filled) for role in ("customer", "date") if (names := headers.every(role))]
    for name in orders:
        if sample.filled(name) > 0.5 and _neighbours_equal(sample.text(name)) > 0:
            return AsAbove(name, False, (), ())
    for name in orders or anchors[::-1]:
        step = AsAbove(name, True, tuple(anchor for anchor in anchors if anchor != name), ())
        keys = pl.DataFrame([sample.text(column) for column in step.reads])
        blank = keys[name].is_null()
        if _FEW * _FEW * blank.sum() < len(blank) or not blank.any() or blank.all():
            continue
        if orders:
            continues = (blank & ~keys.select(step.starts).to_series()).sum() >= 0.98 * int(blank.sum())
            if continues and not _neighbours_equal(keys[name]):
                return step
        elif step.guards and all(keys[guard].filter(blank).count() == 0 for guard in step.guards):
            return step
    return None


def _neighbours_equal(keys: pl.Series) -> int:
    return int((keys == keys.shift()).sum())


def _is_outlined(firsts: pl.Series) -> bool:
    """Whether a value stands only above the first of its orders, as in a pivot table, where none stands twice."""
    values = firsts.drop_nulls()
    return firsts[0] is not None and _FEW <= len(values) < len(firsts) and values.is_unique().all()
