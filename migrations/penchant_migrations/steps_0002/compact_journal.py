"""The journal gets a table of displays and, on Postgres, partitions and a compact form for new decisions.

No row is copied, so the step takes a moment whatever the journal's size. The old rows stay in the tables from which
the partitions inherit, and expire there. `penchant.storage.decisions` and `partitions` explain the two forms.
"""

import sqlalchemy as sa
from alembic import op

_SHARED = ("features", "offers", "versions", "segments", "audiences")
_PLAIN = (
    "id, at, session_id, visitor_id, customer_id, sequence, placement, holdback, weight, experiment, arm, "
    "value_bin, cart, scores, degraded, displayed, visitor_is_customer, address_hash"
)
_SEPARATOR = r"E'\x1f'"
"""JSON text never holds this character."""


def _rebuilt(column: str, values: str | None = None) -> str:
    text = f"format(s.{column}, VARIADIC string_to_array({values}, {_SEPARATOR}))::json" if values else f"s.{column}"
    return f"coalesce({column}, (SELECT {text} FROM decision_shapes s WHERE s.key = shape)) AS {column}"


# With subqueries in place of a join, the view takes DELETE and UPDATE, and a column that is not read costs nothing.
_VIEW = f"""
CREATE VIEW decisions AS
SELECT id, at, session_id, visitor_id, customer_id, sequence, placement, {_rebuilt("experience")}, holdback, weight,
    experiment, arm, {_rebuilt("segment")}, value_bin, {_rebuilt("features", "feature_values")}, cart,
    {_rebuilt("versions")}, scores,
    {_rebuilt("segments")}, {_rebuilt("audiences")}, {_rebuilt("offers", "offered_items")}, degraded, displayed,
    visitor_is_customer, address_hash
FROM decision_rows"""

# A function keeps its plan from call to call, behind a pooler too. The settings, and the OFFSET, keep that plan on the
# indexes though it was made while the tables were empty.
_ADD_DECISIONS = f"""
CREATE FUNCTION add_decisions(batch json) RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off SET lock_timeout = '10s' AS $$
BEGIN
    WITH shaped AS (
        SELECT *, ('x' || encode(sha256(textsend(concat_ws({_SEPARATOR}, day, features_form, offers_form,
            versions, segments, audiences, quote_nullable(segment), quote_nullable(experience)
        ))), 'hex'))::bit(64)::bigint AS shape
        FROM json_populate_recordset(NULL::decisions, batch) AS sent,
        LATERAL (SELECT (at AT TIME ZONE 'UTC')::date AS day) AS dated,
        LATERAL (
            SELECT concat('{{', string_agg(replace(to_json(key)::text, '%', '%%') || ':%s', ','), '}}')
                AS features_form, string_agg(value::text, {_SEPARATOR}) AS feature_values
            FROM json_each(features)) AS of_features,
        LATERAL (
            SELECT concat('[', string_agg(replace(replace(offer::text, '%', '%%'),
                    '"item":' || replace(item, '%', '%%'), '"item":%' || place || '$s'), ','), ']') AS offers_form,
                string_agg(item, {_SEPARATOR}) AS offered_items
            FROM (SELECT offer, place, coalesce(offer -> 'item', 'null')::text AS item
                FROM json_array_elements(offers) WITH ORDINALITY AS one (offer, place) OFFSET 0) AS listed) AS of_offers
        WHERE NOT EXISTS (SELECT FROM decision_rows AS stored WHERE stored.id = sent.id OFFSET 0)
    ), shapes AS (
        INSERT INTO decision_shapes
        SELECT DISTINCT ON (shape) shape, day, features_form, offers_form, versions, segments, audiences,
            segment, experience
        FROM shaped ORDER BY shape ON CONFLICT DO NOTHING
    )
    INSERT INTO decision_rows_latest ({_PLAIN}, shape, feature_values, offered_items)
    SELECT {_PLAIN}, shape, feature_values, offered_items FROM shaped ON CONFLICT DO NOTHING;
END $$"""

_INSERT_THROUGH_VIEW = """
CREATE FUNCTION add_decision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_decisions(json_build_array(NEW));
    RETURN NEW;
END $$;
CREATE TRIGGER add_decision INSTEAD OF INSERT ON decisions FOR EACH ROW EXECUTE FUNCTION add_decision()"""

# Analysts' grants and views would follow the table to its new name. These two give the statements that bring them back.
_GRANTS = """
SELECT format('GRANT %s%s ON decisions TO %s', privilege_type, columns,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
FROM (SELECT relacl AS acl, '' AS columns FROM pg_class WHERE oid = 'decisions'::regclass
    UNION ALL SELECT attacl, format(' (%I)', attname) FROM pg_attribute WHERE attrelid = 'decisions'::regclass
) AS lists, aclexplode(acl)
WHERE privilege_type = 'SELECT'"""
_VIEWS = """
SELECT DISTINCT format('CREATE OR REPLACE VIEW %s %s AS %s', v.oid::regclass,
    'WITH (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid))
FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class v ON v.oid = r.ev_class
WHERE d.classid = 'pg_rewrite'::regclass AND d.refobjid = 'decisions'::regclass AND v.relkind = 'v'
    AND pg_has_role(v.relowner, 'USAGE')"""


def upgrade() -> None:
    op.add_column("decisions", sa.Column("address_hash", sa.Text()))
    op.create_table(
        "displays",
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("digest", sa.Integer(), nullable=False),
        sa.Column("decision_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("decision_id", name="pk_displays"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "duties",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("succeeded_at", sa.DateTime(timezone=True)),
        sa.Column("stuck_at", sa.DateTime(timezone=True)),
        sa.Column("reason", sa.Text()),
        sa.PrimaryKeyConstraint("name", name="pk_duties"),
    )
    retention_clock = op.create_table(
        "retention_clock",
        sa.Column("id", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_retention_clock"),
    )
    op.execute(retention_clock.insert().values(id=1, at=sa.func.current_timestamp()))
    if op.get_bind().dialect.name == "postgresql":
        _compact_decisions()
        for table in "decision_rows", "displays", "events":
            _run(f"CREATE TABLE {table}_latest (LIKE {table} INCLUDING ALL)")
            _run(f"ALTER TABLE {table}_latest INHERIT {table}")


def _compact_decisions() -> None:
    of_analysts = [statement for query in (_GRANTS, _VIEWS) for statement in _run(query).scalars()]
    _run("ALTER TABLE decisions RENAME TO decision_rows")
    optional = ", ".join(f"ALTER {column} DROP NOT NULL" for column in _SHARED)
    _run(f"ALTER TABLE decision_rows {optional}, ADD feature_values text, ADD offered_items text, ADD shape bigint")
    _run(
        "CREATE TABLE decision_shapes (key bigint PRIMARY KEY, day date NOT NULL, features text NOT NULL, "
        "offers text NOT NULL, versions json NOT NULL, segments json NOT NULL, audiences json NOT NULL, "
        "segment text, experience text)"
    )
    _run("CREATE INDEX ix_decision_shapes_day ON decision_shapes (day)")
    for statement in _VIEW, _ADD_DECISIONS, _INSERT_THROUGH_VIEW, *of_analysts:
        _run(statement)


def _run(statement: str) -> sa.CursorResult[str]:
    return op.get_bind().exec_driver_sql(statement, execution_options={"no_parameters": True})
