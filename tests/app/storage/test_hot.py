"""One suite for every hot store."""

import asyncio

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from penchant.storage.hot.memory import BYTES_PER_KEY, MemoryStore
from penchant.storage.hot.records import apply, combined, unpack
from penchant.storage.hot.redis import RedisStore
from penchant.storage.hot.store import Change, Hold, Window
from tests.servers import redis_cluster

HOLD = Hold(60, 10_000)


@pytest.fixture(scope="module")
def cluster():
    with redis_cluster() as nodes:
        yield nodes


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield lambda call, *arguments, **keywords: runner.run(_awaited(call, arguments, keywords))


async def _awaited(call, arguments, keywords):
    return await call(*arguments, **keywords)


@pytest.fixture(params=["memory", "redis", "cluster"])
def store(request, run):
    if request.param == "memory":
        yield MemoryStore(lambda: None)
        return
    nodes = (
        request.getfixturevalue("cluster") if request.param == "cluster" else [request.getfixturevalue("redis_server")]
    )
    for node in nodes:
        with node.client() as client:
            client.flushall()
            client.script_flush()
    store = RedisStore(nodes[0].url(), patience_seconds=30)
    yield store
    run(store.close)


names = st.sampled_from(["a", "b", "ü", "1"])
lists = st.sampled_from(["$x", "$y"])
texts = st.sampled_from(["p", "q", "r", "s"])
numbers = st.integers(-(2**52), 2**52) | st.floats(allow_nan=False, allow_infinity=False)
entries = st.lists(st.tuples(st.sampled_from([1, 2, 2.5, 1798884046.078411, 1798884046.078412]), texts), max_size=5)
changes = st.builds(
    Change,
    drop=st.lists(names | lists, max_size=2),
    put=st.dictionaries(names, numbers | st.booleans() | st.text(max_size=5)),
    add=st.dictionaries(names, st.integers(-5, 5)),
    remove=st.dictionaries(lists, st.lists(texts, max_size=2)),
    keep=st.dictionaries(lists, st.tuples(st.integers(1, 4), entries)),
    owner=st.sampled_from(["", "", "ann", "bob"]),
    once=st.just(()) | st.tuples(st.sampled_from([1, 5.5, 12]), st.sampled_from(["m", "n"])),
    window=st.just(()),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(changes, min_size=1, max_size=5))
def test_every_store_applies_changes_alike(store, run, sequence):
    run(store.delete, ["k"])
    expected = {}
    for change in sequence:
        apply(expected, change)
        merged = unpack(run(store.merge, "k", change, HOLD))
    assert merged == {name: tuple(held) if isinstance(held, list) else held for name, held in expected.items()}
    assert unpack(run(store.read, "k")) == merged


@given(st.lists(changes, min_size=2, max_size=6))
def test_combined_changes_do_what_they_would_in_turn(sequence):
    first, *rest = (
        change._replace(
            drop=[name for name in change.drop if name[0] != "$"],
            put={name: value for name, value in change.put.items() if not isinstance(value, float)},
            keep={name: (100, entries) for name, (_, entries) in change.keep.items()},
            owner="",
            once=(),
        )
        for change in sequence
    )
    in_turn = apply({}, first)
    for change in rest:
        apply(in_turn, change)
    assert apply(apply({}, first), combined(rest)) == in_turn


def test_a_change_drops_puts_adds_and_keeps_the_latest_entries(store, run):
    run(store.merge, "k", Change(put={"gone": 1, "n": 2, "text": "x"}, keep={"seen": (3, [(2, "b"), (4, "d")])}), HOLD)
    late = {"seen": (3, [(1, "a"), (3, "c"), (4, "d"), (5, "e")])}
    change = Change(["gone"], {"exact": 0.1 + 0.2}, {"n": 3, "text": 1}, {"seen": ["b"]}, late)
    merged = unpack(run(store.merge, "k", change, HOLD))
    assert merged == {"n": 5, "text": 1, "exact": 0.30000000000000004, "seen": ((3, "c"), (4, "d"), (5, "e"))}


def test_a_window_turns_a_whole_change_away_when_full_and_forgets_outdated_fields(store, run):
    def count(at, *names):
        change = Change(keep={name: (9, [(at, "")]) for name in names}, window=Window(at - 10, 2, at - 20))
        return {name: [at for at, _ in held] for name, held in unpack(run(store.merge, "k", change, HOLD)).items()}

    count(1, "a", "b")
    assert count(2, "a") == count(3, "a", "c") == {"a": [1, 2], "b": [1]}
    assert count(2, "a", "c") == {"a": [1, 2], "b": [1], "c": [2]}
    assert count(21, "a") == {"a": [1, 2, 21], "c": [2]}


def test_racing_merges_lose_nothing_on_any_node(store, run):
    async def race():
        merges = [store.merge(f"k{n % 10}", Change(put={f"f{n}": n}, add={"count": 1}), HOLD) for n in range(200)]
        await asyncio.gather(*merges)
        return [unpack(await store.read(f"k{n}")) for n in range(10)]

    assert [(record["count"], len(record)) for record in run(race)] == [(20, 21)] * 10


def test_a_change_that_would_pass_the_limit_changes_nothing(store, run):
    run(store.merge, "k", Change(put={"a": 1}), HOLD)
    assert run(store.merge, "k", Change(put={"a": 2, "b": "x" * HOLD.max_bytes}), HOLD) is None
    assert unpack(run(store.read, "k")) == {"a": 1}


def test_another_owner_is_turned_to_the_spare_or_else_starts_afresh(store, run):
    run(store.merge, "{k}", Change(put={"a": 1}, owner="ann"), HOLD)
    assert unpack(run(store.merge, "{k}", Change(put={"b": 2}), HOLD, "{k}:")) == {"b": 2}
    assert unpack(run(store.read, "{k}")) == {"a": 1, "$owner": "ann"}
    assert unpack(run(store.merge, "{k}", Change(put={"c": 3}, owner="bob"), HOLD)) == {"c": 3, "$owner": "bob"}


def test_blobs_are_put_once_touched_and_deleted(store, run):
    assert not run(store.touch, "blob", 60)
    assert run(store.put, "blob", b"first", 60, if_absent=True)
    assert not run(store.put, "blob", b"second", 60, if_absent=True)
    assert run(store.touch, "blob", 60)
    assert run(store.get, "blob") == b"first"
    run(store.delete, ["blob", "other"])
    assert run(store.get, "blob") is None


def test_memory_forgets_what_is_idle_and_makes_room_when_full(run):
    now, evictions = [0], []
    store = MemoryStore(lambda: evictions.append(1), max_bytes=3 * (BYTES_PER_KEY + 10), clock=lambda: now[0])
    for now[0], key in enumerate("abcad"):
        run(store.merge, key, Change(add={"n": 1}), HOLD)
    assert [bool(run(store.read, key)) for key in "abcd"] == [True, False, True, True]
    assert len(evictions) == 1
    now[0] = 62.5
    assert [bool(run(store.read, key)) for key in "acd"] == [True, False, True]


def test_a_frozen_node_of_a_cluster_holds_up_no_other(cluster, run):
    keys = [f"k{n}" for n in range(60)]

    async def read_while_frozen(stuck):
        with cluster[2].frozen():
            reads = {key: store.read(key) for key in keys}
            assert await asyncio.gather(*(reads[key] for key in keys if key not in stuck)) == [b"1"] * (60 - len(stuck))
            assert not any(reads[key].done() for key in stuck)

    store = RedisStore(cluster[0].url(), patience_seconds=60)
    for key in keys:
        run(store.put, key, b"1", 600)
    with cluster[2].client() as client:
        stuck = {key.decode() for key in client.scan_iter()} & set(keys)
    assert 0 < len(stuck) < 60
    run(read_while_frozen, stuck)
    run(store.close)


def test_a_store_with_room_has_evicted_nothing(store, run):
    assert run(store.may_have_evicted) is False
