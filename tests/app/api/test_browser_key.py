"""A browser key is public: what it is told, what is kept of its sender, and who is not stored at all."""

import pytest

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle
from penchant.serving.senders import is_crawler, sender_of
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.exposures import exposures
from tests.shop import audience

GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
WEBKIT = "Mozilla/5.0 (Linux; Android 15; {}) AppleWebKit/537.36 (KHTML, like Gecko) {} Safari/537.36"


def hashed(key, address):
    return sender_of(key, address, b"").address_hash


def values(decision):
    return {reason["feature"]: reason["value"] for reason in decision["propensity"]["bags"]["reasons"]}


def test_a_browser_reads_no_value_that_only_the_back_end_sent(both_storages, server, shop):
    shop.propensity()
    page = {"client": server.browser(), "session_id": "s", "consent": True, "explain": True}
    server.decide(**page, features={"Party": 2, "channel": "App", "leaves": "2027-03-01", "stay": 3})
    told = server.decide(session_id="s", explain=True, features={"stay": 23, "returns": "2027-03-08"})
    assert values(told) == {"stay": 23, "Party": 2, "channel": "App", "trip_days": 7, "session.events.view": 0}
    assert told["offers"][0]["because"] == ["stay=23"]

    seen = server.decide(**page, increment={"stay": 0})
    assert values(seen) == {"stay": None, "Party": 2, "channel": "App", "trip_days": None, "session.events.view": 0}
    assert seen["offers"][0]["because"] == []
    assert seen["propensity"]["bags"]["score"] == told["propensity"]["bags"]["score"]

    server.events({"type": "view", "session_id": "s", "features": {"stay": 20}}, client=page["client"], consent=True)
    seen = server.decide(**page)
    assert (values(seen)["stay"], values(seen)["session.events.view"]) == (20, 1)
    assert not any("$" in name for row in server.rows(decisions) for name in row.features)


def test_a_name_that_spells_the_back_ends_value_is_kept_from_the_browser(server, shop):
    shop.site([audience(name, "tier", "not_in", ["none"]) for name in ("tier-gold-plus", "members")])
    assert len(server.decide(session_id="s", features={"tier": "Gold Plus"})["audiences"]) == 2
    assert server.decide(server.browser(), session_id="s", consent=True)["audiences"] == ["members"]


def test_a_crawler_gets_a_decision_but_is_not_stored_or_enrolled(both_storages, server, shop):
    shop.slot()
    design = Design(name="t", placement="slot", arms=[{"name": "a"}, {"name": "b"}])
    lifecycle.start(server.installation, lifecycle.save(server.installation, design).name)
    crawler = server.browser()
    server.catch_up()
    crawler.headers["User-Agent"] = GOOGLEBOT
    visit = {"session_id": "s", "visitor_id": "v", "consent": True}
    answer = server.decide(crawler, placement="slot", **visit)
    assert (answer["experience"]["name"], answer["stored"], answer["experiment"]) == ("usual", False, None)
    assert server.events({"type": "view", **visit}, client=crawler)["stored"] is False
    call = {"id": {"tntId": "v"}, "context": {"userAgent": GOOGLEBOT}, "execute": {"mboxes": [{"name": "slot"}]}}
    passed_on = server.client().post(f"/target/{server.key('server').key}/rest/v1/delivery?sessionId=s", json=call)
    assert passed_on.json()["execute"]["mboxes"][0]["options"]
    assert server.rows(decisions) == server.rows(events) == server.rows(exposures) == []

    crawler.headers["User-Agent"] = "curl/8.5.0"
    assert server.decide(crawler, placement="slot", **visit)["experiment"]


@pytest.mark.parametrize(
    ("user_agent", "crawls"),
    [
        ("Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)", True),
        (
            "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko); compatible; GPTBot/1.1; +https://openai.com/gptbot",
            True,
        ),
        ("Scrapy/2.11.0 (+https://scrapy.org)", True),
        ("python-requests/2.32.0", False),
        ("", False),
        (WEBKIT.format("K", "HeadlessChrome/131.0.0.0"), False),
        (WEBKIT.format("CUBOT X30", "Chrome/131.0.0.0 Mobile"), False),
        (WEBKIT.format("V2307 Build/AP3A.240617.008; wv", "Chrome/131.0.0.0 Mobile"), False),
        (WEBKIT.format("K", "Chrome/131.0.0.0 Mobile") + " MetaIAB Facebook", False),
    ],
)
def test_only_declared_crawlers_are_crawlers(user_agent, crawls):
    assert is_crawler(user_agent) == crawls


def test_an_address_hash_is_one_for_a_household_and_depends_on_the_keys_secret(server):
    server.browser(), server.browser(), server.key("server")
    server.catch_up()
    one, other, secret = sorted(server.engine.snapshot.keys.values(), key=lambda key: key.role)
    assert hashed(one, "2001:db8::1") == hashed(one, "2001:db8::2") != hashed(one, "2001:db8:1::1")
    assert hashed(one, "192.0.2.1") != hashed(other, "192.0.2.1")
    assert hashed(secret, "192.0.2.1") is None
