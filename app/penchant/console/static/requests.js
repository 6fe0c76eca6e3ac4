// Sends forms without leaving the page, so that a refusal loses nothing that was typed. Attributes say the rest:
//   data-target="#id"   on a form or its button: the reply is HTML for that element
//   data-auto           on a form: send it whenever it changes; with data-auto="now", also on arrival
//   data-with="#id"     on a form: send that form's fields too
//   data-after="#id"    on a form: first wait for that form's reply, if one is due
//   data-confirm="…"    on a form or its button: ask first
//   data-load="URL"     fill this element from there; with data-every="MS", again and again
const PAUSE_MS = 250, REPEAT_MS = 1000;
const underway = new WeakMap(), due = new WeakMap(), lastSent = new WeakMap();
const pause = ms => new Promise(resume => setTimeout(resume, ms));

// Tabs share the token of the newest sign-in, so that signing in again in one mends the others.
if (document.currentScript.dataset.csrf) localStorage.csrf = document.currentScript.dataset.csrf;
const headers = () => ({ "X-Requested-With": "console", "X-CSRF-Token": localStorage.csrf ?? "" });

function fill(target, html) {
  const focused = target.contains(document.activeElement) && document.activeElement.id;
  target.querySelectorAll("[data-drawn]").forEach(plot => Plotly.purge(plot));
  target.innerHTML = html;
  if (focused) document.getElementById(focused)?.focus();
  drawPlots(target);
  start(target);
  target.dispatchEvent(new Event("filled", { bubbles: true }));
}

// A table that is wider than its box can be reached, and so scrolled, by keyboard.
const scrolling = new ResizeObserver(boxes => {
  for (const { target } of boxes) target.scrollWidth > target.clientWidth ? (target.tabIndex = 0) : target.removeAttribute("tabindex");
});

function start(root) {
  root.querySelectorAll("form[data-auto=now]").forEach(form => sendSoon(form, 0));
  keepDrafts(root);
  root.querySelectorAll(".scroll").forEach(box => scrolling.observe(box));
  root.querySelectorAll("[data-load]").forEach(load);
}

function go({ location: address, messages }) {
  sessionStorage.messages = JSON.stringify(messages);
  location.assign(address);
}

// Gives whether it succeeded. A later request for the same target takes the place of an earlier one.
// A reply that leads to another page leaves the target busy, so that nothing is asked again while that page loads.
async function request(place, target, address, options = {}) {
  const controller = new AbortController();
  underway.get(target)?.abort();
  underway.set(target, controller);
  target.ariaBusy = "true";
  let reply, body;
  try {
    reply = await fetch(address, { ...options, headers: { ...headers(), ...options.headers }, signal: controller.signal });
    body = await (reply.headers.get("content-type").includes("json") ? reply.json() : reply.text());
  } catch {
    [reply, body] = [{ ok: false }, { detail: "The server did not answer. Check the connection, and try again." }];
  }
  if (controller.signal.aborted) return false;
  forgetComplaints(place);
  if (!body.location) target.ariaBusy = null;
  if (!reply.ok) complain(place, body);
  else if (body.location) go(body);
  else {
    fill(target, body);
    target.querySelectorAll(".note").forEach(message => inOwnWords(message, place));
  }
  return reply.ok;
}

async function load(element) {
  await request(element, element, element.dataset.load);
  if (!element.dataset.every || element.ariaBusy) return;
  await pause(element.dataset.every);
  if (element.isConnected) load(element);
}

const said = (form, button, own, shared = own) => button?.getAttribute(own) ?? form.getAttribute(shared);
const posts = (form, button) => said(form, button, "formmethod", "method") === "post";
const isScripted = (form, button) => posts(form, button) || Boolean(said(form, button, "data-target"));
const targetOf = (form, button) => document.querySelector(said(form, button, "data-target")) ?? form;

function fieldsOf(form, button) {
  const fields = new FormData(form, button), other = document.querySelector(form.dataset.with ?? null);
  if (other) new FormData(other).forEach((value, name) => fields.append(name, value));
  return fields;
}

function send(form, button, extraHeaders) {
  const action = said(form, button, "formaction", "action"), fields = fieldsOf(form, button), target = targetOf(form, button);
  if (!posts(form, button)) return request(form, target, `${action}?${new URLSearchParams(fields)}`);
  const body = form.querySelector("[type=file]") ? fields : new URLSearchParams(fields);
  return request(form, target, action, { method: "POST", body, headers: extraHeaders });
}

// Sends a form that follows its fields, unless it changes again first. Its old answer is out of date at once.
function sendSoon(form, ms) {
  const target = targetOf(form);
  underway.get(target)?.abort();
  target.ariaBusy = "true";
  const answered = pause(ms).then(() => {
    if (due.get(form) !== answered || !form.isConnected) return false;
    if (form.checkValidity()) return send(form);
    target.ariaBusy = null;
  });
  due.set(form, answered);
  answered.then(() => due.get(form) === answered && due.delete(form));
}

async function isAnswered(form) {
  let filled = true;
  while (due.has(form)) filled = await due.get(form);
  return filled;
}

// Sends a form that changes something, once: not while it is on its way, nor just after the same has succeeded.
// A second try keeps the first one's key, since it may be only the reply that was lost.
async function act(form, button) {
  const target = targetOf(form, button), question = said(form, button, "data-confirm");
  const what = `${button?.formAction} ${new URLSearchParams(fieldsOf(form, button))}`, last = lastSent.get(form);
  const isRepeat = last?.what === what && performance.now() < last.until;
  if (isRepeat || (target === form && form.ariaBusy) || (question && !confirm(question))) return;
  const key = last?.what === what && !last.until ? last.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  const sent = { what, key, until: Infinity };
  lastSent.set(form, sent);
  target.ariaBusy = "true";
  const isReady = await isAnswered(document.querySelector(form.dataset.after ?? null));
  if (!isReady) target.ariaBusy = null;
  sent.until = isReady && (await send(form, button, { "Idempotency-Key": key })) ? performance.now() + REPEAT_MS : 0;
}

document.addEventListener("submit", event => {
  const { target: form, submitter } = event;
  if (!isScripted(form, submitter)) return;
  event.preventDefault();
  (posts(form, submitter) && !form.hasAttribute("data-auto") ? act : send)(form, submitter);
});

// The second click of a double click lands on whatever the first has put there. Only paging may be that quick.
document.addEventListener("click", event => {
  const button = event.target.closest("button"), pages = button?.type === "submit" && button.form && !posts(button.form, button);
  if (event.detail < 2 || !button || pages) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, true);

document.addEventListener("input", ({ target }) => {
  const form = target.closest("form");
  if (form?.hasAttribute("data-auto")) return sendSoon(form, PAUSE_MS);
  const answer = form && targetOf(form);
  if (!answer?.matches(".answer")) return;
  underway.get(answer)?.abort();
  lastSent.delete(form);
  answer.ariaBusy = null;
  fill(answer, "");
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
    act(link.form);
  }
});

// A page that the browser kept whole for Back would show what was true when it was left.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
