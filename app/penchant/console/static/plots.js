// Draws each element that has a `data-figure`. Plotly is fetched only when a page has one.
const drawPlots = (() => {
  const source = document.currentScript.dataset.plotly;
  const config = { displayModeBar: false, responsive: true, typesetMath: false };
  let loading;

  const plotly = () => window.Plotly ?? (loading ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: source, onload, onerror }));
  }));

  async function draw(element) {
    const { data, layout } = JSON.parse(element.dataset.figure);
    await plotly();
    if (!element.isConnected) return;
    await Plotly.newPlot(element, data, layout, config);
    element.dataset.drawn = "";
  }

  return async root => {
    const waiting = [...root.querySelectorAll("[data-figure]:not([data-drawn])")].filter(plot => plot.checkVisibility());
    // Room is made for all of them first, so that the page does not jump.
    for (const plot of waiting) plot.style.minHeight = `${JSON.parse(plot.dataset.figure).layout.height}px`;
    for (const plot of waiting) {
      await new Promise(resume => setTimeout(resume));
      await draw(plot);
    }
  };
})();

// A select with `data-shows` shows, of that element's children, the one at its own position.
document.addEventListener("change", ({ target }) => {
  const panels = target.dataset.shows && document.querySelector(target.dataset.shows);
  if (!panels) return;
  [...panels.children].forEach((panel, place) => { panel.hidden = place !== target.selectedIndex; });
  drawPlots(panels);
});
document.addEventListener("toggle", ({ target }) => drawPlots(target), true);
addEventListener("load", () => drawPlots(document));
