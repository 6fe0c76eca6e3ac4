// Penchant in a web page. Until the visitor consents, it stores nothing, reads nothing stored, and sends no event.
// Whatever goes wrong, the page keeps what it shows by default.
(() => {
  "use strict";
  const HOME = document.currentScript?.src ? new URL(".", document.currentScript.src).href : "/";
  const STORED = "penchant";
  const IDLE_MS = 30 * 60 * 1000;

  const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), n => n.toString(16).padStart(8, "0")).join("");
  const warn = error => console.warn("Penchant:", error.message);
  const orNothing = action => {
    try { return action(); } catch { return undefined; } // a browser may forbid storage
  };

  // A data layer is an object, Adobe's Client Data Layer, or a list of pushes in which the last value counts.
  function valueAt(layer, path) {
    const states = layer?.getState ? [layer.getState()] : [layer].flat();
    const values = states.map(state => state?.[path] ?? path.split(".").reduce((part, step) => part?.[step], state));
    return values.filter(value => value === null || ["string", "number", "boolean"].includes(typeof value)).pop();
  }

  window.penchant = ({ key, url = HOME, timeout = 800, consent, customerToken, dataLayer, features = {} }) => {
    const latest = new WeakMap(), watching = new WeakMap();
    let consents = false, ids = {};

    function setConsent(given) {
      consents = given === true;
      if (given === false) {
        ids = {};
        orNothing(() => localStorage.removeItem(STORED));
      }
    }

    // The ids are read anew each time, so that tabs share them.
    function identity() {
      if (!consents) return { consent: false, session_id: newId() };
      const now = Date.now(), last = orNothing(() => JSON.parse(localStorage.getItem(STORED))) ?? ids;
      ids = { visitor: last.visitor ?? newId(), session: now - last.seen < IDLE_MS ? last.session : newId(), seen: now };
      orNothing(() => localStorage.setItem(STORED, JSON.stringify(ids)));
      return { consent: true, session_id: ids.session, visitor_id: ids.visitor, customer_token: customerToken };
    }

    function visit(fields = {}) {
      const layer = typeof dataLayer === "string" ? window[dataLayer] : dataLayer;
      const read = Object.entries(features).map(([name, path]) => [name, valueAt(layer, path)]);
      return { ...fields, ...identity(), features: { ...Object.fromEntries(read), ...fields.features } };
    }

    // The body goes as plain text, which needs no preflight.
    async function post(call, body, options) {
      const address = `${url.replace(/\/$/, "")}/v1/${call}?key=${encodeURIComponent(key)}`;
      const response = await fetch(address, { method: "POST", body: JSON.stringify(body), credentials: "omit", ...options });
      if (response.ok) return response.json();
      throw Object.assign(new Error((await response.json()).detail), { refused: response.status < 500 });
    }

    async function decide(request) {
      try {
        return await post("decide", visit(request), { signal: AbortSignal.timeout(timeout) });
      } catch (error) {
        warn(error);
        return null;
      }
    }

    // It outlives the page. A repeated id counts once, so trying again is safe.
    async function track(type, fields) {
      const events = [{ id: newId(), type, ...fields, ...identity() }];
      for (let attempt = 0; attempt < 3; attempt++) {
        if (attempt) await new Promise(resolve => setTimeout(resolve, attempt * 1000));
        if (!consents) break;
        try {
          return (await post("events", { events }, { keepalive: true })).stored;
        } catch (error) {
          warn(error);
          if (error.refused) break;
        }
      }
      return false;
    }

    function watch(element, { decision_id, stored, degraded }) {
      watching.get(element)?.();
      if (!stored && !degraded.includes("journal")) return; // it was made without consent
      const observer = new IntersectionObserver(entries => {
        if (!entries.some(entry => entry.isIntersecting)) return;
        observer.disconnect();
        track("display", { decision_id });
      });
      const clicked = ({ target }) => {
        const item = target.closest("[data-penchant-item]")?.dataset.penchantItem;
        if (item || target.closest("a, button")) track("click", { decision_id, items: item ? [{ item }] : [] });
      };
      observer.observe(element);
      element.addEventListener("click", clicked, true);
      watching.set(element, () => {
        observer.disconnect();
        element.removeEventListener("click", clicked, true);
      });
    }

    // An answer that a later question for the same element has overtaken is not drawn.
    async function show(element, request, draw) {
      const asked = decide(request);
      latest.set(element, asked);
      const decision = await asked;
      if (!decision || latest.get(element) !== asked) return null;
      await draw(decision, element);
      if (latest.get(element) === asked) watch(element, decision);
      return decision;
    }

    setConsent(consent);
    return { decide, show, watch, track, visit, consent: setConsent, identify: token => void (customerToken = token) };
  };
})();
