// Offers the known values wherever one is typed:
//   data-source="URL"   on a datalist: ask there for the options that match what is being typed
//   data-among="#id"    on a textarea of values with commas between, or on the option chosen beside it: that datalist's
//   data-op="TEST"      on an option: choosing it picks this test beside it, unless one of the same sort is picked
const MOST_OFFERED = 8;

async function suggest(input, list = input.list, search = input.value) {
  const { value } = input, address = `${list.dataset.source}?${new URLSearchParams({ search })}`;
  const reply = await fetch(address, { headers: headers() }).catch(() => null);
  if (!reply?.ok) return;
  const options = (await reply.json()).map(([known, label]) => new Option(label, known));
  if (input.value === value) list.replaceChildren(...options);
}

async function offer(field) {
  const row = field.parentElement, source = field.dataset.among ?? row.querySelector("option:checked[data-among]")?.dataset.among;
  const list = document.querySelector(source ?? null);
  const typed = field.value.split(",").map(member => member.trim()), last = typed.pop().toLowerCase();
  if (list?.dataset.source) await suggest(field, list, last);
  const fits = ({ value, text }) => last.split(/\s+/).every(word => `${value} ${text}`.toLowerCase().includes(word));
  const isNew = ({ value }) => !typed.includes(value) && value.toLowerCase() !== last;
  const buttons = [...(list?.options ?? [])].filter(fits).filter(isNew).slice(0, MOST_OFFERED).map(({ value, text }) => {
    const onclick = () => {
      field.value = [...typed, /[",]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value].join(", ");
      field.focus();
      changed(field);
    };
    return Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: text || value, onclick });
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

document.addEventListener("input", ({ target }) => {
  const wanted = target.selectedOptions?.[0]?.dataset.op, test = wanted && target.parentElement.querySelector("[name=op]");
  if (test && test.value.endsWith("in") !== wanted.endsWith("in")) test.value = wanted;
  if (test) target.parentElement.querySelector(".offered")?.remove();
});
