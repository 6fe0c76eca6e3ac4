"""Whether one rule's visitors are all among another's, as far as their conditions show it one by one."""

from penchant_models.audiences.rule import Clause, Condition, Rule
from penchant_models.values import fold


def implies(narrow: Rule, wide: Rule) -> bool:
    """True only if `wide` matches whoever `narrow` does. A cover that takes several clauses together is missed."""
    return all(any(_clause_implies(one, other) for other in wide.any) for one in narrow.any)


def _clause_implies(narrow: Clause, wide: Clause) -> bool:
    return all(any(_condition_implies(one, other) for one in narrow.all) for other in wide.all)


def _condition_implies(narrow: Condition, wide: Condition) -> bool:
    if narrow.op[0] != wide.op[0] or fold(narrow.feature) != fold(wide.feature):
        return False
    if narrow.is_comparison:
        return wide.holds(narrow.threshold) or (narrow.threshold == wide.threshold and narrow.op == wide.op)
    return narrow.levels <= wide.levels if narrow.op == "in" else narrow.levels >= wide.levels
