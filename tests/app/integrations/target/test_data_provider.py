"""The provider in Chromium, called as at.js's documentation says that it is."""

from penchant.storage.decisions import decisions
from tests.app.integrations.target.calls import LONG
from tests.app.integrations.target.stand_in import StandIn
from tests.browser import chromium, open_tab

ASK = """([options, visit]) => new Promise(resolve => {
  const given = visit ? () => visit : () => new Promise(() => {});
  penchantDataProvider({ ...options, visit: given }).provider((...answer) => resolve(answer));
})"""


def test_the_provider_passes_segment_and_audiences_and_never_holds_up_the_page(cli, server, shop):
    shop.propensity()
    shop.site([LONG])
    expected = server.decide(features={"stay": 21}, consent=False)["propensity"]["bags"]
    with StandIn() as other_origin, chromium() as browser, open_tab(browser) as tab:
        options = {"url": server.url, "key": server.key("browser", origin=[other_origin.url]).key, "timeout": 60_000}
        tab.goto(other_origin.url)
        tab.add_script_tag(content=cli("target", "data-provider").stdout)
        parameters = {"penchant_audiences": "|long|", "penchant_segment_bags": expected["segment"]}
        answer = [None, parameters | {"penchant_score_bags": f"{expected['score']:.4f}"}]

        assert tab.evaluate(ASK, [options, {"features": {"stay": 21}}]) == answer
        assert (tab.evaluate("sessionStorage.length"), server.rows(decisions)) == (0, [])
        assert tab.evaluate(ASK, [options, {"features": {"stay": 21}, "consent": True}]) == answer
        assert tab.evaluate(ASK, [options, {"consent": True}]) == answer
        assert tab.evaluate(ASK, [options | {"key": "wrong"}, {"consent": True}]) == [None, {}]
        assert tab.evaluate(ASK, [options | {"timeout": 20}, None]) == [None, {}]
        tab.evaluate(ASK, [options, {"consent": False}])
        assert tab.evaluate("sessionStorage.length") == 0
