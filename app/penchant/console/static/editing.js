// What controls do within a page, without asking the server:
//   data-add="#id"       on a button: put a copy of that template before it
//   data-remove="CSS"    on a button: remove its closest such ancestor
//   data-copy            on a button: copy the text before it
//   data-move="-1|1"     on a button: move its part up or down
//   data-set="NAME"      on a button: put its value in that field of the form
//   data-instant         on a file input: send its form when a file is chosen
//   data-tick="true"     on a button: tick, or untick, every box of its fieldset
//   data-clears="NAME"   on a select: what that field came with holds only for what the select came with
//   data-slides="#id"    on a <data> in a reply: move that form's slider to its value
//   data-starts-from     on an arm's box: ticking it fills its empty fields with the content that it replaces
//   data-unsaved         in one of several forms: says so once that form is changed
//   data-save-all        on a button: send each form that says so
const reveal = control => control.closest("details")?.setAttribute("open", "");
const changed = element => ["input", "change"].forEach(type => element.dispatchEvent(new Event(type, { bubbles: true })));
const closeMenus = spared => document.querySelectorAll(".menu[open]").forEach(menu => { menu.open = menu === spared; });
const showRange = slider => slider.parentElement.querySelector("output")?.replaceChildren(slider.value);

const EDITS = {
  add(button, template) {
    button.before(document.querySelector(template).content.cloneNode(true));
    button.previousElementSibling.querySelector("input:not([type=hidden]), select")?.focus();
  },
  remove(button, selector) {
    const doomed = button.closest(selector), around = [doomed.parentElement, button.form];
    doomed.remove();
    around.map(near => near?.querySelector(":scope > [data-add]")).find(add => add?.checkVisibility())?.focus();
  },
  move(button, step) {
    const part = button.closest(".part"), other = step < 0 ? part.previousElementSibling : part.nextElementSibling;
    if (other?.matches(".part")) step < 0 ? part.after(other) : part.before(other);
    button.scrollIntoView({ block: "nearest" });
  },
  set(button, name) {
    Object.assign(button.form.elements[name], { value: button.value }).focus();
  },
  tick(button, ticked) {
    for (const box of button.closest("fieldset").querySelectorAll("[type=checkbox]")) box.checked = ticked === "true";
  },
};

async function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  await navigator.clipboard?.writeText(button.previousElementSibling.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected"; // plain HTTP has no clipboard
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest("summary")?.parentElement);
  const button = target.closest("button"), form = button?.form, edit = Object.keys(EDITS).find(name => button?.dataset[name]);
  if (button?.hasAttribute("data-copy")) copy(button);
  if (!edit) return;
  EDITS[edit](button, button.dataset[edit]);
  if (form) changed(form);
});

document.addEventListener("input", ({ target }) => {
  const badge = Object.assign(document.createElement("span"), { className: "badge warning", textContent: "Unsaved" });
  target.form?.querySelector("[data-unsaved]")?.replaceChildren(badge);
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-save-all]")) return;
  document.querySelectorAll("form:has([data-unsaved] .warning)").forEach(form => form.requestSubmit());
});

// It presses the buttons that a user would, so that a draft can do so again.
function startFromUsual({ form }, section) {
  const contents = JSON.parse(form.elements.placement.selectedOptions[0].dataset.contents);
  const fields = Object.entries(contents[Object.hasOwn(contents, form.elements.audience.value) ? form.elements.audience.value : ""]);
  if ([...section.querySelectorAll("[name=field], [name=text]")].some(control => control.value)) return;
  fields.forEach(([name, value], place) => {
    if (!section.querySelectorAll(".entry")[place]) section.querySelector("[data-add]").click();
    const [field, text, spelling] = section.querySelectorAll(".entry")[place].querySelectorAll("[name]"), isText = typeof value === "string";
    [field.value, text.value, spelling.value] = [name, isText ? value : JSON.stringify(value), isText ? "text" : "json"];
  });
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-starts-from]:checked")) startFromUsual(target, target.closest(".section"));
});

// Enter presses the button that is nearest to the field, where browsers press the form's first.
document.addEventListener("keydown", event => {
  const { key, target, isComposing } = event, SUBMIT = "button:not([type=button])";
  if (key === "Escape") closeMenus();
  if (key !== "Enter" || isComposing || !target.matches("form input:not([type=file])")) return;
  const button = target.closest(`:has(${SUBMIT})`)?.querySelector(SUBMIT);
  if (button?.form !== target.form || button === target.form.querySelector(SUBMIT)) return;
  event.preventDefault();
  button.click();
});

// The outcome cannot also be something that is known beforehand.
function strikeOutcome({ form, value }) {
  for (const box of form.querySelectorAll("[name=known]")) box.disabled = box.value === value;
}

document.addEventListener("input", ({ target }) => target.type === "range" && showRange(target));
document.addEventListener("change", ({ target }) => {
  const field = target.dataset.clears && target.form.elements[target.dataset.clears];
  if (field && ["", field.defaultValue].includes(field.value)) field.value = target.selectedOptions[0].defaultSelected ? field.defaultValue : "";
  if (target.matches("[data-instant]") && target.files.length) target.form.requestSubmit();
  if (target.name === "options.target") strikeOutcome(target);
});

// On a phone the navigation is one row, which scrolls.
document.addEventListener("DOMContentLoaded", () => {
  const current = document.querySelector(".side [aria-current]");
  current?.parentElement.scrollTo({ left: current.offsetLeft - innerWidth / 3 });
});

// A field that the browser refuses must be seen, even in a closed section.
document.addEventListener("invalid", ({ target }) => reveal(target), true);
document.addEventListener("filled", ({ target }) => {
  target.querySelector("[data-focus]")?.focus();
  const figure = target.querySelector("[data-slides]"), form = figure && document.querySelector(figure.dataset.slides);
  if (form && !due.has(form)) showRange(Object.assign(form.querySelector("[type=range]"), { value: figure.value }));
});
