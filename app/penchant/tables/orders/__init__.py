"""The one reader of order lines. Headers propose each column's role, and the first rows confirm it.

`reader.read_orders` has `layout` give each line a row of its own, `sales` say which rows are sales, `columns` choose
among the proposals of `headers`, and `readings` settle the `money`. That makes a `plan.Plan`, which turns each
batch of `lines` into order lines and a `tally`, from which `account` says what was understood.
"""
