// Lists what axe-core finds serious in the page, and whatever leaves the screen or breaks a word.
async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"] });
  const found = violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(node => `${id}: ${node.html.slice(0, 120)}`));

  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) found.push(`${scrollWidth} pixels wide`);
  if (document.querySelector(".menu[open] > div")?.getBoundingClientRect().left < 0) found.push("a menu is cut off");

  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode()) {
    const text = texts.currentNode;
    for (const { 0: word, index } of text.parentElement.closest("pre, svg, .unseen") ? [] : text.data.matchAll(/\b[a-z]{2,12}\b/gi)) {
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) found.push(`${word} is broken`);
    }
  }
  return found;
}
