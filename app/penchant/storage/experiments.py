"""Experiments, each with the final readout of every phase that has ended."""

from sqlalchemy import Column, Connection, Integer, Table, Text, delete, insert, select, update

from penchant.domain.errors import NotFound
from penchant.domain.experiments import TEST, Design, Experiment
from penchant.storage.metadata import metadata

experiments = Table(
    "experiments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("document", Text, nullable=False),
    Column("test_readout", Text),
    Column("holdback_readout", Text),
    Column("past_days", Text),
    sqlite_autoincrement=True,  # or SQLite would give a deleted experiment's id to the next
)


def every(connection: Connection) -> list[Experiment]:
    documents = connection.scalars(select(experiments.c.document).order_by(experiments.c.id))
    return [Experiment.model_validate_json(document) for document in documents]


def live(connection: Connection) -> list[Experiment]:
    """The tests that are running, and the shipped ones that still have a holdback. A placement has at most one."""
    return [experiment for experiment in every(connection) if experiment.open_bands]


def shipped(connection: Connection, placement: str | None = None) -> list[Experiment]:
    """The shipped experiments, in the order in which they were written into their placements."""
    found = [one for one in every(connection) if one.state == "shipped" and placement in (None, one.placement)]
    return sorted(found, key=lambda experiment: experiment.shipment.turn if experiment.shipment else 0)


def get(connection: Connection, name: str) -> Experiment:
    document = connection.scalar(select(experiments.c.document).where(experiments.c.name == name))
    if document is None:
        raise NotFound.among("experiment", name, connection.scalars(select(experiments.c.name)))
    return Experiment.model_validate_json(document)


def add(connection: Connection, design: Design, client_code: str) -> Experiment:
    statement = insert(experiments).values(name=design.name, document="").returning(experiments.c.id)
    number = connection.execute(statement).scalar_one()
    experiment = Experiment(**design.model_dump(), id=number, client_code=client_code)
    put(connection, experiment)
    return experiment


def put(connection: Connection, experiment: Experiment) -> None:
    statement = update(experiments).where(experiments.c.id == experiment.id)
    connection.execute(statement.values(document=experiment.model_dump_json(by_alias=True)))


def remove(connection: Connection, experiment: Experiment) -> None:
    connection.execute(delete(experiments).where(experiments.c.id == experiment.id))


def final_readout(connection: Connection, experiment: Experiment, phase: int) -> str | None:
    readout: str | None = connection.scalar(select(_readout(phase)).where(experiments.c.id == experiment.id))
    return readout


def keep_readout(connection: Connection, experiment: Experiment, phase: int, readout: str) -> None:
    statement = update(experiments).where(experiments.c.id == experiment.id, _readout(phase).is_(None))
    connection.execute(statement.values({_readout(phase): readout, experiments.c.past_days: None}))


def drop_readout(connection: Connection, experiment: Experiment, phase: int) -> None:
    """The next reading takes it again, and until then the journal keeps its rows."""
    connection.execute(update(experiments).where(experiments.c.id == experiment.id).values({_readout(phase): None}))


def _readout(phase: int) -> Column[str]:
    return experiments.c.test_readout if phase == TEST else experiments.c.holdback_readout
