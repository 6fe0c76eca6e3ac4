import httpx
import pytest

from penchant.integrations.target.account import Account, AdminApi
from penchant.integrations.target.attributes import TargetAudience
from tests.app.integrations.target.calls import LONG
from tests.app.integrations.target.stand_in import StandIn
from tests.shop import Shop, propensity_scorer

MANY = [TargetAudience(f"a{number}", "attribute", str(number)) for number in range(120)]


@pytest.fixture(autouse=True)
def adobe(monkeypatch, _own_installation):
    with StandIn() as stand_in:
        account = {"api_url": stand_in.url, "token_url": f"{stand_in.url}/ims/token/v3", "tenant": "acme"}
        account |= {"client_id": "id-1", "client_secret": "s3cret", "scopes": "openid,x", "workspace": "7"}
        for name, value in account.items():
            monkeypatch.setenv(f"PENCHANT_TARGET_{name.upper()}", value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield stand_in


@pytest.fixture
def api(adobe):
    with httpx.Client(verify=False) as http:
        yield AdminApi(Account.from_environment(), http, lambda: adobe.now, adobe.sleep)


def actions(cli, *options):
    return {one["name"]: one["action"] for one in cli.json("target", "push", *options)}


def test_a_push_is_safe_to_try_and_to_repeat(cli, installation, adobe):
    shop = Shop(installation)
    shop.site([LONG])
    shop.propensity()
    shop.value_bins({"c": "high"})
    assert list(actions(cli, "--dry-run").values()) == ["create"] * (4 + len(propensity_scorer("bag").segments.names))
    assert adobe.audiences == {}
    created = actions(cli)
    assert actions(cli) == dict.fromkeys(created, "keep")
    there = {one["name"]: one for one in adobe.audiences.values()}
    assert list(there) == list(created)
    high, long = there["Penchant value: high"], there["Penchant audience: long"]
    assert high["targetRule"] == {"and": [{"profile": "penchant_value_bin", "equals": ["high"]}]}
    assert high["workspace"] == "7"

    rule, high["targetRule"] = high["targetRule"], {}
    long.update(targetRule={"geo": "region", "matches": ["ontario"]}, description="Made by a marketer")
    assert {name: action for name, action in actions(cli).items() if action != "keep"} == {
        high["name"]: "update",
        long["name"]: "conflict",
    }
    assert (high["targetRule"], "geo" in long["targetRule"]) == (rule, True)


def test_a_long_push_keeps_to_fifty_calls_a_minute_and_reads_every_page(api, adobe):
    for number in range(1100):
        adobe.add(name=f"theirs-{number}")
    adobe.add(name="a0", targetRule=MANY[0].rule)
    assert [action for _, action in api.push(MANY, dry_run=False)] == ["keep"] + ["create"] * 119
    assert {status for _, _, status in adobe.calls} == {200, 201}
    assert (adobe.now, adobe.tokens) == (120, 1)


def test_a_busy_account_is_waited_for_and_an_expired_token_is_renewed(api, adobe):
    adobe.calls += [(0, "another tool's", 200)] * 50
    pushing = api.push(MANY[:2], dry_run=False)
    next(pushing)
    adobe.tokens += 1
    next(pushing)
    assert (len(adobe.audiences), adobe.now) == (2, 60)


def test_a_push_that_is_cut_short_is_finished_by_the_next(cli, installation, adobe):
    Shop(installation).value_bins({"c": "high"})
    adobe.faults = [None, None, 500]
    assert "safe to push again" in cli("target", "push", status=1).output
    assert list(actions(cli).values()) == ["keep", "keep", "create"]


def test_a_bad_or_missing_credential_is_named_and_never_shown(cli, installation, monkeypatch):
    Shop(installation).site([LONG])
    monkeypatch.setenv("PENCHANT_TARGET_CLIENT_SECRET", "mistyped")
    output = cli("target", "push", status=2).output
    assert "invalid_client" in output
    assert "mistyped" not in output
    monkeypatch.delenv("PENCHANT_TARGET_TENANT")
    assert "PENCHANT_TARGET_TENANT" in cli("target", "push", status=2).output
