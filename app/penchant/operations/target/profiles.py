"""Files of customers' attributes, for Target's profiles."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from penchant.domain.decisions import FACT_PREFIXES
from penchant.domain.reading import ReadOptions
from penchant.integrations.target import files
from penchant.integrations.target.attributes import VALUE_BIN, Attributes, chosen_attributes
from penchant.operations.installation import Installation
from penchant.operations.target.snapshot import live_snapshot
from penchant.operations.target.written import Written, left_out
from penchant.serving.catalogue import Catalogue
from penchant.serving.facts import Visitor
from penchant.serving.profiles import Profile, read_profiles
from penchant.serving.sessions import Session, folded
from penchant.serving.snapshot import Snapshot
from penchant.storage import customers
from penchant.storage.hot.records import apply
from penchant.storage.privacy import erasure
from penchant_models.config import Strict
from penchant_models.errors import BadInput, NoSignal
from penchant_models.values import fold

if TYPE_CHECKING:
    from penchant.tables.survey import ColumnType

PAGE = 2000
PROGRESS_ROWS = 50_000
STANDARD_ATTRIBUTES = 5
FORMATS = {"bulk-update": files.BULK_UPDATE, "customer-attributes": files.CUSTOMER_ATTRIBUTES}

Page: TypeAlias = dict[str, dict[str, Any]]
"""Customers by id, each with the features that a file gives them."""


class ProfileOptions(Strict):
    format: Literal["bulk-update", "customer-attributes"] = "bulk-update"
    """For Target's Bulk Profile Update API, or for Experience Cloud's Customer Attributes."""
    attribute: tuple[str, ...] = ()
    """Write only this attribute, such as penchant_value_bin."""


class CustomerFile(NamedTuple):
    """A row for each customer, whose other columns are features."""

    data: str
    reading: ReadOptions
    customer: str | None


def write_profiles(
    installation: Installation, folder: Path, options: ProfileOptions, source: CustomerFile | None = None
) -> Written:
    """Writes the profiles of the customers in `source`, or else of all who are known, a row for each."""
    snapshot, form, notes = live_snapshot(installation), FORMATS[options.format], list[str]()
    attributes, unfit, rows = Attributes(snapshot, Catalogue.read(installation.database)), list[str](), 0
    names = chosen_attributes(attributes.names, options.attribute)
    if form.max_attributes and len(names) > form.max_attributes:
        raise BadInput(
            f"Target uses at most {form.max_attributes} customer attributes. Name those you want.", "attribute"
        )
    if form.max_attributes and len(names) > STANDARD_ATTRIBUTES:
        notes.append(f"Target Standard can use {STANDARD_ATTRIBUTES} of these {len(names)} attributes.")

    scored = snapshot if names != [VALUE_BIN] else None

    def lines() -> Iterator[bytes]:
        nonlocal rows
        pages = _file_pages(installation, source, scored, notes) if source else _known_pages(installation, snapshot)
        for page in pages:
            for customer_id, visitor in _visitors(installation, snapshot, page):
                if any(character in customer_id for character in form.unfit):
                    unfit.append(customer_id)
                    continue
                values, rows = attributes.of(visitor), rows + 1
                yield form.line([customer_id, *map(values.__getitem__, names)])
                if rows % PROGRESS_ROWS == 0:
                    installation.progress(f"Wrote {rows:,} customers")
        if unfit:
            notes.append(left_out("customer", unfit, f"whose id holds {' or '.join(form.unfit)}"))
        if not rows:
            raise NoSignal(
                " ".join(["There is no customer to write. Train a clv model, or give a file of them.", *notes])
            )

    paths = files.write_parts(form, form.header(names), lines(), folder)
    return Written(files=paths, rows=rows, attributes=names, notes=notes)


def zipped_profiles(installation: Installation, options: ProfileOptions) -> bytes:
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        written = write_profiles(installation, Path(folder), options)
        for path in written.files:
            zipped.write(path, path.name)
        if written.notes:
            zipped.writestr("notes.txt", "\n".join(written.notes))
    return archive.getvalue()


def _known_pages(installation: Installation, snapshot: Snapshot) -> Iterator[Page]:
    valued = [snapshot.models[name].version.id for name in snapshot.value_bin_tags]
    with installation.database.read() as connection:
        for page in customers.pages(connection, valued, PAGE):
            yield {customer_id: {} for customer_id in page}


def _file_pages(
    installation: Installation, source: CustomerFile, snapshot: Snapshot | None, notes: list[str]
) -> Iterator[Page]:
    """The file must have the features of the snapshot's models, if one is given."""
    from penchant.tables.reader import open_table

    table, seen, nameless = open_table(source.data, source.reading), set[str](), 0
    column = table.column("customer", source.customer)
    with installation.database.read() as connection:
        if ledger := erasure.ledger(connection):
            table.leave_out({column: partial(ledger.erased, "customer")})
    types = _feature_types(snapshot, table.columns, notes) if snapshot else {}
    for batch in table.batches(types | {column: "id"}, others=True):
        nameless += batch[column].null_count()
        for rows in batch.drop_nulls(column).iter_slices(PAGE):
            page: Page = {}
            for row in rows.iter_rows(named=True):
                if (customer_id := row.pop(column)) in seen:
                    raise BadInput(f"The customer {customer_id!r} has more than one row. Keep one for each.", "data")
                seen.add(customer_id)
                page[customer_id] = {name: value for name, value in folded(row).items() if _is_feature(name, value)}
            yield page
    notes += [*table.notes, *([f"Rows without a customer were left out: {nameless:,}."] if nameless else [])]


def _feature_types(snapshot: Snapshot, columns: list[str], notes: list[str]) -> "dict[str, ColumnType]":
    from penchant_models.propensity.columns import find_inputs

    types: dict[str, ColumnType] = {}
    supplied = set(map(fold, columns))
    for scorer in snapshot.propensity_scorers.values():
        kinds = scorer.schema.inputs()
        supplied.update(map(fold, kinds))
        for name, column in find_inputs(scorer.schema, columns).items():
            types[column] = "text" if kinds[name] == "category" else "date" if kinds[name] == "date" else "measure"
    if absent := sorted(name for name in snapshot.tested - supplied if not name.startswith(FACT_PREFIXES)):
        notes.append(f"Audiences test {', '.join(absent)}, for which the file has no column.")
    return types


def _is_feature(name: str, value: object) -> bool:
    return value is not None and not name.startswith(FACT_PREFIXES)


def _visitors(installation: Installation, snapshot: Snapshot, page: Page) -> Iterator[tuple[str, Visitor]]:
    """Each customer as they were on their last visit, with today's profile and the file's features on top."""
    ids, now = list(page), installation.now().timestamp()
    profiles = read_profiles(installation.database, ids, snapshot.profile_sources)
    with installation.database.read() as connection:
        visits = customers.last_visits(connection, ids)
    for customer_id, features in page.items():
        try:
            snapshot.propensities.check(features)
        except BadInput as error:
            raise BadInput(f"The customer {customer_id!r}: {error}", "data") from None
        last, profile = visits.get(customer_id), Profile(apply({}, profiles[customer_id]))
        traits = profile.outside("traits")  # the journal has them as they were then
        seen = {name: value for name, value in last.features.items() if name not in traits} if last else {}
        session = Session(seen | features, last.cart if last else [], [], (), customer_id)
        yield customer_id, Visitor(session, now, consents=True, customer_id=customer_id, profile=profile)
