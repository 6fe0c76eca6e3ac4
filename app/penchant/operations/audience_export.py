"""An audience in a form that another system can evaluate."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, StringConstraints

from penchant.domain.decisions import SERVED_FACTS
from penchant.domain.errors import NotFound
from penchant.domain.feature_names import name_to_send
from penchant.domain.placements import Audience
from penchant.operations import site
from penchant.operations.audience_models import schema_for
from penchant.operations.installation import Installation
from penchant_models.audiences.jsonlogic import to_jsonlogic
from penchant_models.audiences.profile_script import ADVISED_LENGTH, to_profile_script
from penchant_models.audiences.rule import MAX_TEXT, Rule
from penchant_models.audiences.sql import Dialect, Source, to_sql
from penchant_models.audiences.steps import to_steps
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option
from penchant_models.propensity.features import Schema
from penchant_models.values import fold

Form: TypeAlias = Literal["sql", "jsonlogic", "profile-script", "steps"]


class SqlOptions(Strict):
    table: str = "visitors"
    """For SQL: the table to select from."""
    dialect: Dialect = "postgres"
    """For SQL: the database."""
    xdm: Annotated[str, StringConstraints(pattern=r"^[\w@:-]+(\.[\w@:-]+)*$")] | None = Field(None, title="PATH")
    """For pages with Adobe's Web SDK: the XDM object that holds the features, such as _acme.trip."""
    read: tuple[Annotated[str, StringConstraints(max_length=2 * MAX_TEXT)], ...] = Field((), title="FEATURE=NAME")
    """Read a feature from this column, parameter or whole XDM path."""


class Exported(Strict):
    name: str
    form: Form
    text: str
    notes: tuple[str, ...]


def export(installation: Installation, name: str, form: Form, options: SqlOptions) -> Exported:
    audience = site.audience(installation, name)
    rule, chosen = audience.rule, _chosen_names(audience, options.read)
    columns = _source_columns(rule, schema_for(installation, audience))
    if options.xdm and form not in ("profile-script", "steps"):
        raise BadInput(f"{Option('xdm')} goes with a profile script or steps.", "xdm")
    prefix = f"{options.xdm}." if options.xdm else ""
    as_sent = rule.renamed({feature: prefix + feature for feature in rule.features} | chosen)
    match form:
        case "sql":
            text = to_sql(rule, options.table, options.dialect, columns | chosen)
        case "jsonlogic":
            text = json.dumps(to_jsonlogic(as_sent), separators=(",", ":"))
        case "profile-script":
            text = to_profile_script(as_sent)
        case "steps":
            text = to_steps(as_sent, name, web_sdk=bool(options.xdm))
    own = [feature for feature in rule.features if feature not in chosen]
    return Exported(name=name, form=form, text=text, notes=tuple(_notes(own, columns, form, text)))


def _chosen_names(audience: Audience, pairs: tuple[str, ...]) -> dict[str, str]:
    chosen = dict[str, str]()
    for pair in pairs:
        feature, _, name = map(str.strip, pair.partition("="))
        if not name:
            raise BadInput(f"{Option('read')} needs FEATURE=NAME, not {pair!r}.", "read")
        if not (meant := [one for one in audience.rule.features if fold(one) == fold(feature)]):
            raise BadInput(NotFound.among("feature", feature, audience.rule.features).message, "read")
        chosen |= dict.fromkeys(meant, name)
    return chosen


def _source_columns(rule: Rule, schema: Schema | None) -> dict[str, Source]:
    """The column of the training table, or the two dates, that each feature came from."""
    if schema is None:
        return {}
    former = {name: column for column, name in schema.renamed.items()}
    sources: dict[str, Source] = {}
    for feature in schema.features:
        start, end = feature.between or (None, None)
        dates = (former.get(start, start), former.get(end, end)) if start and end else None
        sources[fold(feature.name)] = dates or former.get(feature.name, feature.name)
    return {feature: sources[fold(feature)] for feature in rule.features if fold(feature) in sources}


def _notes(features: list[str], columns: Mapping[str, Source], form: Form, text: str) -> Iterator[str]:
    facts = [feature for feature in features if fold(feature).startswith(SERVED_FACTS)]
    if form == "sql":
        facts = [feature for feature in facts if feature not in columns]
    else:
        facts += [feature for feature in features if isinstance(columns.get(feature), tuple)]
    if facts:
        yield (
            f"Penchant works out {', '.join(facts)} as it decides. The export selects the same visitors only where "
            "each is supplied under that name, as a single value."
        )
    for feature in features if form != "sql" else ():
        if isinstance(column := columns.get(feature), str) and column != name_to_send(column) == feature:
            yield f"If Target gets {feature} as {column}, say so with the option read: {feature}={column}."
    if form == "profile-script" and len(text) > ADVISED_LENGTH:
        yield f"The script has {len(text):,} characters, and Adobe advises at most {ADVISED_LENGTH:,}."
