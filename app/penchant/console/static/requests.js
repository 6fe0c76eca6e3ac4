// Sends forms without leaving the page, so that a refusal loses nothing that was typed. Attributes say the rest:
//   data-target="#id"   on a form or its button: the reply is HTML for that element
//   data-auto           on a form: send it whenever it changes; with data-auto="now", also on arrival
//   data-with="#id"     on a form: send that form's fields too
//   data-confirm="…"    on a form or its button: ask first
//   data-load="URL"     fill this element from there; with data-every="MS", again and again
const headers = { "X-Requested-With": "console", "X-CSRF-Token": document.currentScript.dataset.csrf };
const underway = new WeakMap();
const PAUSE_MS = 250;

function note(text, tone) {
  return Object.assign(document.createElement("p"), { className: `note ${tone}`, textContent: text });
}

function complain(place, { detail, field }) {
  const message = note(detail, "bad");
  message.role = "alert";
  (place.closest("td, header, nav") ? document.querySelector("#messages") : place).append(message);
  message.scrollIntoView({ block: "nearest" });
  place.elements?.namedItem(field)?.setAttribute?.("aria-invalid", "true");
}

function forgetComplaints(place) {
  for (const parent of [place, document.querySelector("#messages")]) {
    parent.querySelectorAll(":scope > [role=alert]").forEach(message => message.remove());
  }
  place.querySelectorAll("[aria-invalid]").forEach(input => input.removeAttribute("aria-invalid"));
}

function fill(target, html) {
  const focused = target.contains(document.activeElement) && document.activeElement.id;
  target.querySelectorAll("[data-drawn]").forEach(plot => Plotly.purge(plot));
  target.innerHTML = html;
  if (focused) document.getElementById(focused)?.focus();
  drawPlots(target);
  start(target);
  target.dispatchEvent(new Event("filled", { bubbles: true }));
}

function start(root) {
  root.querySelectorAll("[data-load]").forEach(load);
  root.querySelectorAll("form[data-auto=now]").forEach(form => send(form));
}

function go({ location: address, messages }) {
  sessionStorage.messages = JSON.stringify(messages);
  location.assign(address);
}

// A later request for the same target takes the place of an earlier one.
async function request(place, target, address, options = {}) {
  const controller = new AbortController();
  underway.get(target)?.abort();
  underway.set(target, controller);
  try {
    const reply = await fetch(address, { ...options, headers, signal: controller.signal });
    const body = await (reply.headers.get("content-type").includes("json") ? reply.json() : reply.text());
    forgetComplaints(place);
    if (!reply.ok) complain(place, body);
    else if (body.location) go(body);
    else fill(target, body);
  } catch {
    if (controller.signal.aborted) return;
    forgetComplaints(place);
    complain(place, { detail: "The server did not answer. Check the connection, and try again." });
  }
  target.removeAttribute("aria-busy");
}

async function load(element) {
  await request(element, element, element.dataset.load);
  if (element.dataset.every) setTimeout(() => element.isConnected && load(element), element.dataset.every);
}

function send(form, button) {
  const said = (own, shared) => button?.getAttribute(own) ?? form.getAttribute(shared ?? own);
  const target = said("data-target") ? document.querySelector(said("data-target")) : form;
  if (target === form && form.ariaBusy) return;
  if (said("data-confirm") && !confirm(said("data-confirm"))) return;
  const action = said("formaction", "action"), fields = new FormData(form, button);
  const other = form.dataset.with && document.querySelector(form.dataset.with);
  if (other) new FormData(other).forEach((value, name) => fields.append(name, value));
  target.ariaBusy = "true";
  if (said("formmethod", "method") !== "post") return request(form, target, `${action}?${new URLSearchParams(fields)}`);
  const body = form.querySelector("[type=file]") ? fields : new URLSearchParams(fields);
  return request(form, target, action, { method: "POST", body });
}

document.addEventListener("submit", event => {
  const { target: form, submitter } = event;
  if (form.getAttribute("method") !== "post" && !form.dataset.target) return;
  event.preventDefault();
  send(form, submitter);
});

document.addEventListener("input", ({ target }) => {
  if (target.type === "range") target.parentElement.querySelector("output")?.replaceChildren(target.value);
  const form = target.closest("form[data-auto]");
  if (!form) return;
  clearTimeout(form.pause);
  form.pause = setTimeout(() => form.checkValidity() && form.requestSubmit(), PAUSE_MS);
});

document.addEventListener("DOMContentLoaded", () => {
  const messages = JSON.parse(sessionStorage.messages ?? "[]");
  document.querySelector("#messages").append(...messages.map((text, place) => note(text, place ? "plain" : "good")));
  sessionStorage.removeItem("messages");
  start(document);

  const link = document.querySelector("[data-from-address]");
  if (link && location.hash) {
    link.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    send(link.form);
  }
});
