// What controls do within a page, without asking the server:
//   data-add="#id"       on a button: put a copy of that template before it
//   data-remove="CSS"    on a button: remove its closest such ancestor
//   data-copy            on a button: copy the text before it
//   data-move="-1|1"     on a button: move its part up or down
//   data-set="NAME"      on a button: put its value in that field of the form
//   data-instant         on a file input: send its form when a file is chosen
//   data-tick="true"     on a button: tick, or untick, every box of its fieldset
const closeMenus = spared => document.querySelectorAll(".menu[open]").forEach(menu => { menu.open = menu === spared; });
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());

document.addEventListener("click", async ({ target }) => {
  closeMenus(target.closest("summary")?.parentElement);
  const button = target.closest("button"), form = button?.form;
  if (button?.dataset.add) {
    button.before(document.querySelector(button.dataset.add).content.cloneNode(true));
    button.previousElementSibling.querySelector("input:not([type=hidden]), select")?.focus();
  } else if (button?.dataset.remove) {
    const doomed = button.closest(button.dataset.remove), parent = doomed.parentElement;
    doomed.remove();
    [parent, form].map(near => near?.querySelector(":scope > [data-add]")).find(add => add?.checkVisibility())?.focus();
    form?.dispatchEvent(new Event("input", { bubbles: true }));
  } else if (button?.hasAttribute("data-copy")) {
    getSelection().selectAllChildren(button.previousElementSibling);
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  } else if (button?.dataset.move) {
    const part = button.closest(".part"), up = button.dataset.move < 0;
    const other = up ? part.previousElementSibling : part.nextElementSibling;
    if (other?.matches(".part")) up ? part.after(other) : part.before(other);
    button.scrollIntoView({ block: "nearest" });
  } else if (button?.dataset.set) {
    const field = button.form.elements[button.dataset.set];
    field.value = button.value;
    field.focus();
  } else if (button?.dataset.tick) {
    for (const box of button.closest("fieldset").querySelectorAll("[type=checkbox]")) box.checked = button.dataset.tick === "true";
  }
});

// The outcome cannot also be something that is known beforehand.
function strikeOutcome(form) {
  for (const box of form.querySelectorAll("[name=known]")) box.disabled = box.value === form.elements["options.target"].value;
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-instant]") && target.files.length) target.form.requestSubmit();
  if (target.name === "options.target") strikeOutcome(target.form);
});

// A field that the browser refuses must be seen, even in a closed section.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
document.addEventListener("filled", ({ target }) => target.querySelector("[data-focus]")?.focus());
