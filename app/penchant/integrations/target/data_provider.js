// Asks Penchant about this page view, and gives at.js the answer as parameters of the global mbox.
// Paste it into the page above at.js. `visit` returns the fields of a decision request, or a promise of them.
function penchantDataProvider({ url, key, visit = () => ({}), timeout = 500 }) {
  const session = consent => {
    const id = Array.from(crypto.getRandomValues(new Uint32Array(4)), word => word.toString(16)).join("");
    if (consent === false) sessionStorage.removeItem("penchant.session");
    if (consent !== true) return id;
    if (!sessionStorage.getItem("penchant.session")) sessionStorage.setItem("penchant.session", id);
    return sessionStorage.getItem("penchant.session");
  };

  const ask = async asked => {
    const body = JSON.stringify({ ...asked, session_id: asked.session_id || session(asked.consent) });
    const address = `${url.replace(/\/$/, "")}/v1/decide?key=${encodeURIComponent(key)}`;
    const response = await fetch(address, { method: "POST", body }); // as plain text, which needs no preflight
    const decision = await response.json();
    if (!response.ok) throw new Error(decision.detail);
    const parameters = { penchant_audiences: `|${decision.audiences.join("|")}|` };
    for (const [model, { segment, score, missing_features }] of Object.entries(decision.propensity)) {
      parameters[`penchant_segment_${model}`] = segment || "none";
      if (segment || !missing_features.length) parameters[`penchant_score_${model}`] = score.toFixed(4);
    }
    return parameters;
  };

  // at.js calls its providers for every getOffer. One decision serves until the address or what `visit` says changes.
  let last = {};
  const cached = async () => {
    const asked = { limit: 0, ...(await visit()) };
    const question = JSON.stringify([location.href, { ...asked, session_id: asked.consent && asked.session_id }]);
    if (question !== last.question) last = { question, answer: ask(asked) };
    return last.answer;
  };

  // Whatever goes wrong, at.js goes on without the parameters.
  const provider = done => {
    const late = new Promise(resolve => setTimeout(resolve, timeout, {}));
    const answered = cached().catch(error => (console.warn("Penchant:", error.message), (last = {}), {}));
    Promise.race([answered, late]).then(parameters => done(null, parameters));
  };
  return { name: "penchant", version: "1.1.0", timeout: timeout + 100, provider };
}
