"""An audience in a form that another system can evaluate."""

import json
from collections.abc import Iterator
from typing import Literal, TypeAlias

from penchant.domain.decisions import SERVED_FACTS
from penchant.operations import site
from penchant.operations.installation import Installation
from penchant_models.audiences.jsonlogic import to_jsonlogic
from penchant_models.audiences.profile_script import ADVISED_LENGTH, to_profile_script
from penchant_models.audiences.rule import Rule
from penchant_models.audiences.sql import Dialect, to_sql
from penchant_models.audiences.steps import to_steps
from penchant_models.config import Strict
from penchant_models.values import fold

Form: TypeAlias = Literal["sql", "jsonlogic", "profile-script", "steps"]


class SqlOptions(Strict):
    table: str = "visitors"
    """For SQL: the table to select from."""
    dialect: Dialect = "postgres"
    """For SQL: the database."""


class Exported(Strict):
    name: str
    form: Form
    text: str
    notes: tuple[str, ...]


def export(installation: Installation, name: str, form: Form, options: SqlOptions) -> Exported:
    rule = site.audience(installation, name).rule
    match form:
        case "sql":
            text = to_sql(rule, options.table, options.dialect)
        case "jsonlogic":
            text = json.dumps(to_jsonlogic(rule), separators=(",", ":"))
        case "profile-script":
            text = to_profile_script(rule)
        case "steps":
            text = to_steps(rule, name)
    return Exported(name=name, form=form, text=text, notes=tuple(_notes(rule, form, text)))


def _notes(rule: Rule, form: Form, text: str) -> Iterator[str]:
    if facts := [feature for feature in rule.features if fold(feature).startswith(SERVED_FACTS)]:
        yield (
            f"Penchant works out {', '.join(facts)} as it decides. The export selects the same visitors only where "
            "each is supplied under that name, as a single value."
        )
    if form == "profile-script" and len(text) > ADVISED_LENGTH:
        yield f"The script has {len(text):,} characters, and Adobe advises at most {ADVISED_LENGTH:,}."
