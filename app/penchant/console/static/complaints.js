// Shows a refusal beside the form that caused it, in that form's own words.
function note(text, tone) {
  return Object.assign(document.createElement("p"), { className: `note ${tone}`, textContent: text });
}

function labelOf(control) {
  const label = control.labels?.[0], named = label?.querySelector("span") ?? label ?? control.closest(".rows")?.querySelector("legend");
  return named?.textContent.trim() || control.ariaLabel;
}

// The server calls the field `min_price` “Min price”, since only the form knows that its label is “Lowest price”.
function inOwnWords(message, form) {
  for (const control of form.elements ?? []) {
    const field = control.name.replace(/^options\./, "").replaceAll("_", " "), label = labelOf(control);
    if (!field || !label || control.type === "radio") continue;
    const spelled = `“${field[0].toUpperCase()}${field.slice(1)}”`;
    for (const part of message.childNodes) if (part.data) part.data = part.data.split(spelled).join(`“${label}”`);
  }
}

function complain(place, { detail, field }) {
  const message = note(detail, "bad"), control = place.elements?.namedItem(field) ?? place.elements?.namedItem(`options.${field}`);
  message.role = "alert";
  inOwnWords(message, place);
  (place.closest("td, header, nav") ? document.querySelector("#messages") : place).append(message);
  if (control instanceof Element) {
    control.ariaInvalid = "true";
    reveal(control);
  }
  message.scrollIntoView({ block: "nearest" });
}

function forgetComplaints(place) {
  for (const parent of [place, document.querySelector("#messages")]) {
    parent.querySelectorAll(":scope > [role=alert]").forEach(message => message.remove());
  }
  place.querySelectorAll("[aria-invalid]").forEach(control => { control.ariaInvalid = null; });
}
