"""A rule as steps to follow in Adobe Target's audience builder."""

import json

from penchant_models.audiences.profile_script import script_name
from penchant_models.audiences.rule import Condition, Rule

OPERATOR_WORDS = {
    "<": "is less than",
    "<=": "is less than or equal to",
    ">": "is greater than",
    ">=": "is greater than or equal to",
    "in": "equals",
    "not_in": "does not equal",
}


def to_steps(rule: Rule, name: str, *, web_sdk: bool = False) -> str:
    """With `web_sdk`, the features' names are XDM paths, under which Target gets them as mbox parameters."""
    steps = [f"In Target, create an audience named {_quoted(name)}."]
    for place, clause in enumerate(rule.any):
        opening = "Add another group, joined to the last by OR," if place else "Add a group"
        rules = "".join(f"\n   - {line}" for condition in clause.all for line in _rules(condition))
        steps.append(f"{opening} with these rules on mbox parameters, joined by AND:{rules}")
    sending = "these fields in the xdm of the Web SDK's sendEvent" if web_sdk else "these parameters with the mbox"
    steps.append(f"Have the page send {sending}: {', '.join(map(_quoted, rule.features))}.")
    script = script_name(name)
    caution = (
        "Adobe does not document how these rules treat text in place of a number, so send clean values, spelled as "
        f"above. To select exactly Penchant's visitors, save this audience's profile script as {script} instead, and "
        f'give the audience one rule: the profile attribute user.{script} equals "true".'
    )
    return "\n".join([*(f"{number}. {step}" for number, step in enumerate(steps, 1)), "", caution])


def _rules(condition: Condition) -> list[str]:
    """Presence is asked for wherever a missing value, taken as 0 or as empty text, might pass."""
    feature = _quoted(condition.feature)
    present = [f"{feature} has a value"] if condition.op == "not_in" or condition.holds(0) else []
    if condition.is_comparison:
        return [*present, f"{feature} {OPERATOR_WORDS[condition.op]} {condition.value!r}"]
    values = [_quoted(text) for value in condition.listed for text in _spellings(value)]
    if condition.op == "in":
        return [f"{feature} {OPERATOR_WORDS[condition.op]} {'any of ' if len(values) > 1 else ''}{', '.join(values)}"]
    return [*present, *(f"{feature} {OPERATOR_WORDS[condition.op]} {value}" for value in values)]


def _spellings(value: object) -> list[str]:
    if isinstance(value, bool):
        return ["true", "yes", "1"] if value else ["false", "no", "0"]
    return [str(value).strip()]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
