// Offers the known values wherever one is typed:
//   data-source="URL"   on a datalist: ask there for the options that match what is being typed
//   data-among="#id"    on a textarea of values with commas between, or on the option chosen beside it: that datalist's
const MOST_OFFERED = 8;

async function suggest(input) {
  const { list, value } = input, address = `${list.dataset.source}?${new URLSearchParams({ search: value })}`;
  const reply = await fetch(address, { headers: headers() }).catch(() => null);
  if (!reply?.ok) return;
  const options = (await reply.json()).map(([known, label]) => new Option(label, known));
  if (input.value === value) list.replaceChildren(...options);
}

function offer(field) {
  const row = field.parentElement, source = field.dataset.among ?? row.querySelector("option:checked[data-among]")?.dataset.among;
  const known = [...(document.querySelector(source ?? null)?.options ?? [])].map(option => option.value);
  const typed = field.value.split(",").map(member => member.trim()), last = typed.pop().toLowerCase();
  const fits = value => !typed.includes(value) && last.split(/\s+/).every(word => value.toLowerCase().includes(word));
  const buttons = known.filter(value => fits(value) && value.toLowerCase() !== last).slice(0, MOST_OFFERED).map(value => {
    const onclick = () => {
      field.value = [...typed, /[",]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value].join(", ");
      field.focus();
      changed(field);
    };
    return Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: value, onclick });
  });
  row.querySelector(".offered")?.remove();
  if (!buttons.length) return;
  row.append(Object.assign(document.createElement("div"), { className: "offered row", role: "group", ariaLabel: "Known values" }));
  row.lastChild.append(...buttons);
}

for (const type of ["focusin", "input"]) {
  document.addEventListener(type, ({ target }) => {
    if (target !== document.activeElement) return;
    if (target.list?.dataset.source) suggest(target);
    else if (target.matches("textarea")) offer(target);
  });
}
