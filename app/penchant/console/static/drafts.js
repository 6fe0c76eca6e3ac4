// Keeps what was done to a form, and does it again after Back, Forward, a reload or a new sign-in.
// Browsers restore values by position, which puts them in the wrong fields once a part was added or moved. So that is
// turned off, and a draft holds the presses that shaped the form, and then each control's value.
// A draft fits only a form that arrives with the values it had then, so it never covers somebody else's change.
//   data-draft="NAME"   on a form: its draft fits any form of that name at this path, also after a link within the path
const SHAPERS = "[data-add], [data-remove], [data-move]";
const CONTROLS = "input:not([type=hidden], [type=password], [type=file]), select, textarea";
const drafts = new WeakMap(), met = new Set();

const isTicked = control => ["checkbox", "radio"].includes(control.type);
const stateOf = control => (isTicked(control) ? control.checked : control.value);

// Names each element by what it is, and by how many like it come before.
function named(form, selector) {
  const counts = new Map();
  return new Map([...form.querySelectorAll(selector)].map(element => {
    const { add, remove, move } = element.dataset;
    const kind = add ?? remove ?? move ?? `${element.name} ${isTicked(element) ? element.value : labelOf(element)}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [`${kind} ${counts.get(kind)}`, element];
  }));
}

function isReturning(form) {
  const from = document.referrer && new URL(document.referrer).pathname;
  const byLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  return !byLink || from.endsWith("/sign-in") || (form.hasAttribute("data-draft") && from === location.pathname);
}

function restore(form, { presses, values }) {
  for (const name of presses) named(form, SHAPERS).get(name)?.click();
  for (const [name, control] of named(form, CONTROLS)) {
    if (!(name in values) || values[name] === stateOf(control)) continue;
    control[isTicked(control) ? "checked" : "value"] = values[name];
    reveal(control);
    changed(control);
  }
}

function keepDrafts(root) {
  root.querySelectorAll("form, select, [type=checkbox]").forEach(element => element.setAttribute("autocomplete", "off"));
  for (const form of [...root.querySelectorAll("form")].filter(form => isScripted(form))) {
    const identity = form.dataset.draft ?? `${form.getAttribute("action")} ${new URLSearchParams(new FormData(form))}`;
    const key = `draft ${location.pathname} ${identity}`, kept = !met.has(key) && isReturning(form) && sessionStorage.getItem(key);
    met.add(key);
    sessionStorage.removeItem(key);
    drafts.set(form, { key, presses: [] });
    if (kept) restore(form, JSON.parse(kept));
  }
}

function saveDraft({ target }) {
  const form = target.closest("form"), { key, presses } = drafts.get(form) ?? {};
  if (!key) return;
  const values = Object.fromEntries([...named(form, CONTROLS)].map(([name, control]) => [name, stateOf(control)]));
  try {
    sessionStorage.setItem(key, JSON.stringify({ presses, values }));
  } catch {
    forgetDrafts(); // the storage is full, and a draft that lags behind the form is worse than none
  }
}

function forgetDrafts() {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("draft ")) sessionStorage.removeItem(key);
}

// This hears a press before the form is changed by it, and a value after all that follows from it.
document.addEventListener("click", ({ target }) => {
  const button = target.closest(SHAPERS), draft = drafts.get(button?.form);
  draft?.presses.push([...named(button.form, SHAPERS)].find(([, other]) => other === button)[0]);
}, true);
addEventListener("input", saveDraft);
addEventListener("change", saveDraft);
document.addEventListener("submit", ({ target }) => target.getAttribute("action")?.endsWith("/sign-out") && forgetDrafts());
