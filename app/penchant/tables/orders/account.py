"""What the user is told once every order line was read: what was understood, or why the reading is refused."""

from collections.abc import Collection

from penchant.tables.orders import currencies
from penchant.tables.orders.plan import Plan
from penchant.tables.orders.tally import Tally
from penchant.tables.reshaping import ROW
from penchant.tables.source import listed
from penchant_models.errors import BadInput, Option


def check(plan: Plan, tally: Tally, needs: Collection[str]) -> None:
    """Refuses lines that hold no sale, that mix currencies, or of which most lack something that is needed."""
    if tally.rows and not tally.lines:
        named = [Option("where", f"{each.column}=VALUE") for each in plan.sales.statuses if not plan.currency]
        remedy = f" To count a kind of row as a sale, name it: {named[0]}." if named else ""
        raise BadInput(f"No sale is left. {_left_out(tally)}{remedy}")
    found = sorted(filter(None, tally.money), key=lambda name: (-tally.money[name], name))
    if not currencies.are_one(found):
        sums = listed([f"{tally.money[name]:,.2f} in {name}" for name in found], 10)
        choices = " or ".join(str(Option("currency", currencies.usual_code(name))) for name in found[:3])
        raise BadInput(
            f"The sales are in several currencies, which cannot be added: {sums}. Keep one with {choices}, "
            "or convert them first.",
            "currency",
        )
    for role, name in _with_blanks(plan, tally, needs).items():
        if 2 * tally.blank[role] > tally.lines:
            raise BadInput(
                f"{name} is empty in {tally.blank[role]:,} of {tally.lines:,} lines, so most would be lost. Name "
                f"another {role} column with {Option(role)}, or keep the rest alone with "
                f"{Option('where', f'{name} is not empty')}.",
                role,
            )


def notes(plan: Plan, tally: Tally, needs: Collection[str], platform: str) -> list[str]:
    """Which column is which, what the lines add up to, and what was left out, if anything."""
    blanks = [f"{tally.blank[role]:,} without {name}" for role, name in _with_blanks(plan, tally, needs).items()]
    lost = [_left_out(tally), f"Lines that lack a value: {', '.join(blanks)}." if blanks else ""]
    roles = f"These are {platform}. {_roles(plan)}" if platform else _roles(plan)
    return [note for note in (roles, _figures(plan, tally), " ".join(lost).strip()) if note]


def currency(plan: Plan, tally: Tally) -> str | None:
    return next(filter(currencies.is_code, [*tally.money, plan.currency or ""]), None)


def _with_blanks(plan: Plan, tally: Tally, needs: Collection[str]) -> dict[str, str]:
    lacking = {role for role in needs if tally.blank[role] and not (role == "order" and plan.implies_orders)}
    return {role: name for role, name in plan.wanted_columns.items() if role in lacking}


def _roles(plan: Plan) -> str:
    roles = {role.replace("_", " "): name for role, name in plan.wanted_columns.items()}
    if plan.money:
        roles["amount"] = str(plan.money)
    if plan.implies_orders and "order" not in roles:
        roles = {"order": "each row" if ROW in plan.columns else "a customer's lines of one day", **roles}
    return f"Took {', '.join(f'{name} as the {role}' for role, name in roles.items())}."


def _figures(plan: Plan, tally: Tally) -> str:
    words = f"Read {tally.orders.worded('order')}" if plan.order_key else f"Read {tally.lines:,} lines"
    if "customer" in plan.columns:
        words += f" of {tally.customers.worded('customer')}"
    if tally.period:
        words += " from {:%Y-%m-%d} to {:%Y-%m-%d}".format(*tally.period)
    if plan.money:
        words += f", worth {sum(tally.money.values()):,.2f} {currency(plan, tally) or max(tally.money, default='')}"
    return words.rstrip() + "."


def _left_out(tally: Tally) -> str:
    reasons = sorted(tally.left_out.items(), key=lambda pair: (-pair[1], pair[0]))
    counts = listed([f"{count:,} {reason}" for reason, count in reasons], 8)
    return f"Left out {tally.left_out.total():,} of {tally.rows:,} rows: {counts}." if reasons else ""
