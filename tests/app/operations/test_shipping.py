"""The placement is the one truth about what a shipped test shows."""

import random
from itertools import combinations

import pytest

from penchant.domain import shipping
from penchant.domain.decisions import DecisionRequest
from penchant.domain.errors import Conflict
from penchant.domain.experiments import POLICY, Design, Experiment, Shipment
from penchant.domain.placements import Placement, Site
from penchant.operations import site
from penchant.operations.experiments import lifecycle, readouts, summary
from penchant.operations.experiments.lifecycle import Shipping
from penchant.serving.choice import choose, treat
from penchant.serving.facts import Visitor
from penchant.serving.sessions import Session, change_by_request
from penchant.serving.snapshot import LivePlacement
from penchant.serving.watcher import Watcher
from penchant.storage import experiments
from penchant.storage.shipments import write_earlier_ships
from penchant.storage.site import placements
from penchant_models.experiments.allocation import Learned
from tests.shop import audience

AT = "2027-01-01T00:00Z"
EXPERIENCES = [
    {"name": "vip", "audience": "vip", "content": {"says": "vip"}, "offers": {"pinned": ["lounge"]}},
    {"name": "usual", "content": {"says": "usual"}},
]
SITE = Site(
    audiences=[audience("vip", "tier", ">", 1), audience("long", "stay", ">", 6)],
    placements=[{"name": "slot", "experiences": EXPERIENCES, "holdback": 0}],
)
VIP, LONG = {"tier": 2}, {"stay": 9}


class Page:
    def __init__(self, installation):
        self.installation = installation
        site.apply(installation, SITE)

    def start(self, name, *others, **design):
        arms = [{"name": "control"}, {"name": "new", "content": {"says": name}}, *others]
        lifecycle.save(self.installation, Design(name=name, placement="slot", arms=arms, **design))
        return lifecycle.start(self.installation, name)

    def ship(self, name, holdback=0, **design):
        self.start(name, **design)
        return lifecycle.ship(self.installation, name, Shipping(arm="new", holdback=holdback))

    def edit(self, name, says):
        document = site.placement(self.installation, "slot").model_dump()
        next(one for one in document["experiences"] if one["name"] == name)["content"] = {"says": says}
        site.save_placement(self.installation, Placement(**document))

    def says(self, **features):
        """What 60 such visitors are told, by their arm."""
        watcher, found = Watcher(self.installation.database, 0, "penchant"), {}
        snapshot = watcher.read_snapshot()
        for number in range(60):
            request = DecisionRequest(session_id="s", visitor_id=f"v{number}", placement="slot", features=features)
            visitor = Visitor(Session.after(change_by_request(request, None, 0)), 0, consents=True)
            decision = choose(snapshot, watcher.catalogue, request, visitor).decision
            arm, text = (decision["experiment"] or {}).get("arm"), decision["experience"]["content"]["says"]
            assert found.setdefault(arm, text) == text
        return found


@pytest.fixture
def page(installation):
    return Page(installation)


def test_an_edit_after_a_ship_reaches_everybody_but_the_holdback(page):
    page.ship("first", 0.3)
    assert (page.says(), page.says(**VIP)) == ({"control": "usual", "new": "first"}, {"control": "vip", "new": "first"})
    page.edit("usual", "edited")
    assert (page.says(), page.says(**VIP)["new"]) == ({"control": "usual", "new": "edited"}, "first")
    lifecycle.end_holdback(page.installation, "first")
    assert page.says() == {None: "edited"}
    lifecycle.delete(page.installation, "first")
    assert page.says(**VIP) == {None: "first"}


def test_an_audience_is_used_by_its_test_and_then_by_the_placement(page):
    def users(name):
        return {user.name for user in site.users_of_audience(page.installation, name)}

    page.ship("first", 0.3, audience="long")
    assert users("long") == {"slot", "first"}
    site.save_placement(page.installation, Placement(name="slot", experiences=EXPERIENCES[1:]))
    with pytest.raises(Conflict, match="used by the experiment 'first'"):
        site.delete_audience(page.installation, "vip")  # the holdback's page still needs it
    lifecycle.end_holdback(page.installation, "first")
    assert users("long") == users("vip") == set()


@pytest.mark.parametrize("tested", [None, "long"])
@pytest.mark.parametrize(("sooner", "left"), [("first", "second"), ("second", "first")])
def test_two_ships_are_withdrawn_in_either_order(page, tested, sooner, left):
    page.ship("first")
    page.ship("second", audience=tested)
    withdrawn = lifecycle.stop(page.installation, sooner)
    assert page.says(**LONG) == page.says(**LONG, **VIP) == {None: left}
    assert "usual page" not in summary.of_shipment(withdrawn)
    lifecycle.stop(page.installation, left)
    assert site.placement(page.installation, "slot") == SITE.placements[0]


def test_a_winner_may_hide_an_experience_for_a_part_of_its_audience(page):
    plain = [EXPERIENCES[0] | {"offers": None}, EXPERIENCES[1]]
    placement = {"name": "slot", "experiences": plain, "holdback": 0}
    site.apply(page.installation, Site(audiences=[audience("member", "tier", ">", 0)], placements=[placement]))
    page.ship("first", audience="member")
    assert page.says(**VIP) == {None: "first"}


def test_withdrawing_loses_no_edit_and_says_which_stay(page):
    page.ship("first")
    page.edit("usual", "edited")
    assert "stay as edited: usual." in summary.of_shipment(lifecycle.stop(page.installation, "first"))
    assert (page.says(), page.says(**VIP)) == ({None: "edited"}, {None: "vip"})


@pytest.mark.parametrize("tested", [None, "long"])
def test_an_older_site_file_leaves_a_ship_and_says_so(page, tested):
    page.ship("first", audience=tested)
    changes, [note] = site.apply(page.installation, SITE, prune=True)
    assert (changes, page.says(**LONG)) == ([], {None: "first"})
    assert "lacks what the experiment first shipped" in note
    assert site.apply(page.installation, site.current(page.installation)) == ([], [])

    edited = [EXPERIENCES[0], {"name": "usual", "content": {"says": "from the file"}}]
    _, notes = site.apply(page.installation, Site(placements=[{"name": "slot", "experiences": edited, "holdback": 0}]))
    assert (page.says(), page.says(**LONG, **VIP)) == ({None: "from the file"}, {None: "first"})
    assert any("replaces what the experiment first shipped" in note for note in notes) == (tested is None)


def test_a_personal_policy_is_written_into_the_placement(page):
    running = page.start("own", {"name": "other", "content": {"says": "other"}}, allocation="personal")
    gains = [[0, 1, 0], [0, 0, 1], [1, 0, 0]]  # short stays, long ones, and those who do not say
    terms = [{"axis": {"fact": "nights", "cuts": [5]}, "gains": gains}]
    shares = dict.fromkeys(["control", "new", "other"], 1 / 3)
    policy = {"arms": list(shares), "base": [0, 0, 0], "terms": terms, "doubt": 1}
    with page.installation.change("learn", "own") as connection:
        experiments.put(connection, running.changed(learned=Learned(at=AT, visitors=9, shares=shares, policy=policy)))

    lifecycle.ship(page.installation, "own", Shipping(holdback=0.4))
    assert page.says(nights=9) == {"control": "usual", POLICY: "other"}
    assert list(readouts.read(page.installation, "own").holdback.visitors) == ["control", POLICY]
    lifecycle.end_holdback(page.installation, "own")
    page.edit("own-new", "edited")
    site.apply(page.installation, SITE)
    lifecycle.delete(page.installation, "own")
    told = [page.says(**features)[None] for features in ({"nights": 1}, {"nights": 9, **VIP}, {}, VIP)]
    assert told == ["edited", "other", "usual", "vip"]


def test_ships_of_the_first_schema_are_written_in_the_order_in_which_they_lay(page):
    for name in "first", "second":
        lifecycle.stop(page.installation, page.start(name).name)
    with page.installation.change("ship as of old", "both") as connection:
        for name, day in ("second", 1), ("first", 2):
            at = f"2027-01-0{day}T00:00Z"
            shipment = Shipment(winner="new", holdback=0, at=at, ended_at=at)
            experiments.put(connection, experiments.get(connection, name).changed(state="shipped", shipment=shipment))
        for _ in range(2):  # an upgrade that is killed is run again
            write_earlier_ships(connection)
        assert placements.get(connection, "slot").experiences[0].offers.pinned == ("lounge",)
    assert page.says() == page.says(**VIP) == {None: "second"}
    for name in "second", "first":
        lifecycle.stop(page.installation, name)
    assert page.says() == {None: "usual"}


def test_whatever_is_shipped_everybody_gets_what_the_arm_gave_them_in_the_test():
    draw, names = random.Random(0), ["a", "b", "c"]
    visitors = [list(some) for size in range(4) for some in combinations(names, size)]

    def parts():
        return {"content": {"n": draw.randrange(3)}, "offers": {"pinned": [str(draw.randrange(2))]}}

    def shown(placement, live, among, held, position):
        assigned = [one.enrol("v")._replace(position=position, arm=one.arms[position]) for one in live]
        treatment = treat(LivePlacement(placement, live, (), ()), among, held, lambda _: assigned[0])
        return treatment.content, treatment.offers

    for _ in range(100):
        targeted = [{"name": name, "audience": name, **parts()} for name in draw.sample(names, draw.randrange(4))]
        placement = Placement(name="slot", experiences=[*targeted, {"name": "usual", **parts()}])
        for number in range(3):
            arms = [
                {"name": "control"},
                {"name": "new", **dict(draw.sample(list(parts().items()), draw.randint(1, 2)))},
            ]
            design = {"name": "test", "placement": "slot", "audience": draw.choice([None, *names]), "arms": arms}
            test = Experiment(**design, id=number, client_code="shop", state="running")
            shipped, written = shipping.shipped(test, Shipment(winner="new", holdback=0.1, at=AT), placement)
            for among in visitors:
                assert shown(written, (), among, False, 1) == shown(placement, (test,), among, False, 1)
                for held, position in (False, 0), (True, 0), (False, 1), (True, 1):
                    tested = shown(placement, (test,), among, held, position)
                    assert shown(written, (shipped,), among, held, position) == tested
            assert shipping.withdrawn(shipped, [], written.experiences) == (placement.experiences, [], [])
            placement = written
