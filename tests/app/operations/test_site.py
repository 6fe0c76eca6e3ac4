import pytest

from penchant.operations import site

SITE = """
[[audiences]]
name = "long-stay"
rule = {any = [{all = [{feature = "nights", op = ">", value = 19}]}]}

[[placements]]
name = "summary"

[[placements.experiences]]
name = "extras"
audience = "long-stay"
content = {headline = "Room for more?"}
offers = {pinned = ["bag"], max_price = 80}

[[placements.experiences]]
name = "usual"
"""


@pytest.fixture
def apply(cli, tmp_path):
    def run(text, *options, status=0):
        (tmp_path / "site.toml").write_text(text)
        return cli("apply", tmp_path / "site.toml", *options, status=status)

    return run


def test_a_site_is_stored_and_applying_it_again_changes_nothing(both_storages, apply, installation):
    apply(SITE)
    extras, usual = site.placement(installation, "summary").experiences
    assert (extras.content, extras.offers.pinned, usual.audience) == ({"headline": "Room for more?"}, ("bag",), None)
    assert "Nothing to change" in apply(SITE).stdout


def test_a_dry_run_shows_the_change_and_stores_nothing(both_storages, apply, installation):
    apply(SITE)
    printed = apply(SITE.replace("19", "25"), "--dry-run").stdout
    assert "- nights is over 19" in printed
    assert "+ nights is over 25" in printed
    exploring = SITE.replace("[[placements]]", "[[placements]]\nexplore = 0.3")
    assert "+ explore 30.0%" in apply(exploring, "--dry-run").stdout
    assert site.audience(installation, "long-stay").rule.matches({"nights": 20})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('audience = "long-stay"', 'audience = "long-stays"', "no audience 'long-stays'. There are: long-stay"),
        ('pinned = ["bag"]', 'sources = ["baskets"]', "no offer source 'baskets'"),
        ('"nights"', '"score.bags"', "no propensity model 'bags'"),
        ('"nights"', '"cart.sise"', "no fact 'cart.sise'. There are: cart."),
        ("max_price", "maxprice", "placements[0].experiences[0].offers.maxprice: there is no such field"),
        ('name = "usual"', 'name = "usual"\naudience = "long-stay"', "is the default and must have no audience"),
        ('name = "usual"', 'name = "extras"', "two experiences are named 'extras'"),
        ("[[placements]]", "[[placements]", "not TOML"),
    ],
)
def test_one_mistake_stops_the_whole_file(apply, installation, old, new, message):
    assert message in apply(SITE.replace(old, new), status=2).stderr
    assert site.current(installation).audiences == ()


def test_a_mistake_deep_in_a_list_is_named_once(apply):
    assert len(apply(SITE.replace('">"', '"=="'), status=2).stderr.split("audiences[0]")) == 2


def test_an_audience_in_use_cannot_be_deleted_until_its_placement_is(both_storages, apply, cli):
    apply(SITE)
    assert "used by the placement 'summary'" in cli("audiences", "delete", "long-stay", status=2).stderr
    cli("placements", "delete", "summary")
    cli("audiences", "delete", "long-stay")
    assert cli.json("audiences", "list") == []


def test_only_prune_deletes_what_the_file_leaves_out(apply, cli):
    apply(SITE)
    apply("")
    assert len(cli.json("placements", "list")) == 1
    apply("", "--prune")
    assert cli.json("placements", "list") == cli.json("audiences", "list") == []
