// Penchant in a web page. Until the visitor consents, it stores nothing, reads nothing stored, and sends no event.
// Whatever goes wrong, the page keeps what it shows by default.
(() => {
  "use strict";
  const HOME = document.currentScript?.src ? new URL(".", document.currentScript.src).href : "/";
  const STORED = "penchant";
  const UNSENT = "penchant.unsent.";
  const IDLE_MS = 30 * 60 * 1000;
  const UNSENT_MS = 7 * 24 * 60 * 60 * 1000;
  const LONGEST_PAUSE_MS = 30 * 1000;

  const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), n => n.toString(16).padStart(8, "0")).join("");
  const warn = error => console.warn("Penchant:", error.message);
  const orNothing = action => {
    try { return action(); } catch { return undefined; }
  };
  const pause = ms => new Promise(resolve => setTimeout(resolve, ms));

  // An entry that is missing reads as null. Where the browser forbids storage, all three give undefined.
  const read = name => orNothing(() => JSON.parse(localStorage.getItem(name)));
  const write = (name, value) => orNothing(() => (localStorage.setItem(name, JSON.stringify(value)), true));
  const remove = name => orNothing(() => localStorage.removeItem(name));
  const unsentNames = () => orNothing(() => Object.keys(localStorage).filter(name => name.startsWith(UNSENT))) ?? [];
  const customerIn = token => orNothing(() => JSON.parse(atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub);

  // A data layer is an object, Adobe's Client Data Layer, or a list of pushes in which the last value counts.
  function valueAt(layer, path) {
    const states = layer?.getState ? [layer.getState()] : [layer].flat();
    const values = states.map(state => state?.[path] ?? path.split(".").reduce((part, step) => part?.[step], state));
    return values.filter(value => value === null || ["string", "number", "boolean"].includes(typeof value)).pop();
  }

  window.penchant = ({ key, url = HOME, timeout = 800, consent, visitorId, customerToken, dataLayer, features = {} }) => {
    const shown = new Map(), watching = new WeakMap(), unsent = new Map(), gathering = new Map();
    let given = false, written = false, ids = {}, catchingUp, resending;

    // Withdrawal deletes the entry. That is how other tabs learn of it, and a page that Back restores.
    function consents() {
      if (!given || !written || read(STORED) !== null) return given;
      ids = {};
      unsent.clear();
      return false;
    }

    function setConsent(answer) {
      const before = consents();
      given = answer === true;
      if (answer === false) {
        ids = {};
        unsent.clear();
        [STORED, ...unsentNames()].forEach(remove);
      }
      if (!given || before) return;
      renewIds();
      for (const name of unsentNames()) if (!unsent.has(name)) unsent.set(name, read(name));
      resendUntilSent();
      catchingUp = askAgain([...shown]);
    }

    // The ids are read anew each time, so that tabs share them.
    function renewIds(asking) {
      const now = Date.now(), last = read(STORED) ?? ids;
      const own = typeof visitorId === "function" ? orNothing(visitorId) : visitorId;
      const visitor = String(own || last.visitor || newId());
      const same = visitor === last.visitor ? last : {};
      const session = now - same.seen < IDLE_MS ? same.session : newId();
      ids = { visitor, session, seen: now, asked: asking ? session : same.asked };
      written = write(STORED, ids) || written;
    }

    function identity(asking) {
      if (!consents()) return { consent: false, session_id: newId() };
      renewIds(asking);
      return { consent: true, session_id: ids.session, visitor_id: ids.visitor, customer_token: customerToken };
    }

    function visit(fields = {}) {
      const layer = typeof dataLayer === "string" ? window[dataLayer] : dataLayer;
      const values = Object.entries(features).map(([name, path]) => [name, valueAt(layer, path)]);
      return { ...fields, ...identity(true), features: { ...Object.fromEntries(values), ...fields.features } };
    }

    // The body goes as plain text, which needs no preflight.
    async function post(call, body, options) {
      const address = `${url.replace(/\/$/, "")}/v1/${call}?key=${encodeURIComponent(key)}`;
      const response = await fetch(address, { method: "POST", body: JSON.stringify(body), credentials: "omit", ...options }).catch(error => {
        // A page cannot tell a refusal of its origin from a server that is away.
        throw error.name === "TypeError" ? new Error(`${url} is away, or the key is not for the origin ${location.origin}.`) : error;
      });
      if (response.ok) return response.json();
      const { detail, field } = await response.json();
      throw Object.assign(new Error(detail), { field, refused: response.status < 500 && response.status !== 429 });
    }

    const ask = (call, body) => post(call, body, { signal: AbortSignal.timeout(timeout) });
    const orNull = action => action().catch(error => (warn(error), null));
    const decide = request => orNull(async () => ask("decide", visit(request)));
    const page = request => orNull(async () => {
      const placements = request.placements.map(slot => (typeof slot === "string" ? { placement: slot } : slot));
      return (await ask("decide/page", visit({ ...request, placements }))).decisions;
    });

    // Adobe's Web SDK asks no data provider. So this decides first, and then sends its event with Target's attributes.
    async function sendEvent(alloy, options, request) {
      const reply = await orNull(async () => ask("decide/target", visit({ limit: 0, ...request })));
      if (reply?.left_out) warn({ message: "Target takes 50 attributes. Choose them with `attributes`." });
      const profile = Object.entries(reply?.attributes ?? {}).map(([name, value]) => [`profile.${name}`, value]);
      const target = { ...Object.fromEntries(profile), ...options?.data?.__adobe?.target };
      return alloy("sendEvent", { ...options, data: { ...options?.data, __adobe: { ...options?.data?.__adobe, target } } });
    }

    // Slots that are asked for together, about the same visit, are one page. One that is refused spoils no other.
    async function decideTogether(element, request) {
      const whole = JSON.parse(JSON.stringify(visit(request)));
      const { placement, limit, exclude, candidates, filter, max_per_category, session_id, ...shared } = whole;
      const slot = { placement, limit, exclude, candidates, filter, max_per_category }, about = JSON.stringify(shared);
      const slots = gathering.get(about) ?? new Map();
      gathering.set(about, slots.set(element, slot));
      await null;
      gathering.delete(about);
      if (slots.get(element) !== slot) return null;
      if (slots.size > 1) {
        slots.reply ??= ask("decide/page", { ...shared, session_id, placements: [...slots.values()] });
        try {
          return (await slots.reply).decisions[[...slots.keys()].indexOf(element)];
        } catch (error) {
          if (!error.refused) throw error;
        }
      }
      return ask("decide", whole);
    }

    // Gives whether the event was stored, or undefined if it is worth another try. The request outlives the page.
    async function send(event, customer_token) {
      if (!consents()) return false;
      try {
        const options = { keepalive: true, signal: AbortSignal.timeout(LONGEST_PAUSE_MS) };
        return (await post("events", { events: [{ ...event, customer_token }] }, options)).stored;
      } catch (error) {
        warn(error);
        if (customer_token && error.field === "customer_token") return send(event);
        return error.refused ? false : undefined;
      }
    }

    // A purchase is kept until the server has answered it. Its token is not: a later page's serves for the same customer.
    async function sendKept(name) {
      // Another try may have got it through meanwhile.
      if (!unsent.has(name)) return consents();
      const { event, at, customer, token } = unsent.get(name) ?? {};
      const proof = customer && customer === customerIn(customerToken) ? customerToken : token;
      const stored = Date.now() - at < UNSENT_MS && (await send(event, proof));
      if (stored !== undefined && consents()) {
        unsent.delete(name);
        remove(name);
      }
      return stored;
    }

    const resend = () => consents() && Promise.all([...unsent.keys()].map(sendKept));

    async function resendUntilSent() {
      if (resending) return;
      resending = true;
      for (let ms = 1000; consents() && unsent.size; ms = Math.min(2 * ms, LONGEST_PAUSE_MS)) {
        await pause(ms);
        await resend();
      }
      resending = false;
    }

    // A repeated id counts once, so trying again is safe.
    async function track(type, fields) {
      if (!consents()) return false;
      const { customer_token: token, ...event } = { type, ...fields, id: fields?.id ?? newId(), ...identity() };
      const name = /^\s*purchase\s*$/i.test(type) && UNSENT + newId();
      if (name) {
        // The server believes a page's visitor id only in a session that had a decision, and checkout may have none.
        event.session_id = ids.asked ?? ids.session;
        const kept = { event, at: Date.now(), customer: customerIn(token) };
        unsent.set(name, { ...kept, token });
        write(name, kept);
        // An experiment counts only what follows the enrolment.
        await catchingUp;
      }
      for (let attempt = 0; attempt < 3; attempt++) {
        if (attempt) await pause(attempt * 1000);
        const stored = await (name ? sendKept(name) : send(event, token));
        if (stored !== undefined) return stored;
      }
      resendUntilSent();
      return false;
    }

    function watch(element, decision) {
      if (!element || !decision) return;
      const { decision_id, stored, degraded } = decision;
      watching.get(element)?.abort();
      // It was made without consent.
      if (!stored && !degraded.includes("journal")) return;
      const observer = new IntersectionObserver(entries => {
        if (!entries.some(entry => entry.isIntersecting)) return;
        observer.disconnect();
        track("display", { decision_id });
      });
      const clicked = ({ type, button, target }) => {
        if (type === "auxclick" && button !== 1) return;
        const item = target.closest("[data-penchant-item]")?.dataset.penchantItem;
        if (item || target.closest("a, button")) track("click", { decision_id, items: item ? [{ item }] : [] });
      };
      const watcher = new AbortController(), { signal } = watcher;
      observer.observe(element);
      signal.onabort = () => observer.disconnect();
      for (const type of ["click", "auxclick"]) element.addEventListener(type, clicked, { capture: true, signal });
      watching.set(element, watcher);
    }

    // An answer that a later question for the same element has overtaken is not drawn.
    async function show(element, request, draw) {
      if (!element) return null;
      for (const [other, { placed }] of shown) if (placed && !other.isConnected) shown.delete(other);
      const question = { request, draw, placed: element.isConnected };
      shown.set(element, question);
      const decision = await orNull(() => decideTogether(element, request));
      if (!decision || shown.get(element) !== question) return null;
      await draw(decision, element);
      if (shown.get(element) === question) watch(element, decision);
      return decision;
    }

    // What was shown before consent belongs to no visit and no arm. The page may be about to ask again itself.
    async function askAgain(questions) {
      await null;
      const open = questions.filter(([element, question]) => element.isConnected && shown.get(element) === question);
      const again = open.map(([element, { request, draw }]) => show(element, request, draw).catch(warn));
      if (again.length) await Promise.race([Promise.all(again), pause(timeout)]);
    }

    // Back may load a page from the cache, with the consent of the time when it was first served.
    const isReturn = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
    setConsent(consent === true && isReturn && read(STORED) === null ? undefined : consent);
    addEventListener("pagehide", resend);
    addEventListener("online", resend);
    return { decide, page, show, watch, track, visit, sendEvent, consent: setConsent, identify: token => void (customerToken = token) };
  };
})();
