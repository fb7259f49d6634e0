// Draws each figure from the JSON beside it. A "redraw" event redraws those whose data or theme changed.
(() => {
  const source = document.currentScript.dataset.plotly;
  const config = { responsive: true, displayModeBar: false, showSendToCloud: false, showTips: false, doubleClick: "autosize" };
  const drawn = new WeakMap();
  let loading;

  // Plotly is large, so only a page with a chart loads it.
  const plotly = () =>
    (loading ??= window.Plotly ? Promise.resolve() : new Promise((onload) => {
      document.head.append(Object.assign(document.createElement("script"), { src: source, onload }));
    }));

  // Plotly cannot read a CSS variable, so the browser resolves it.
  function colour(variable, probe) {
    probe.style.color = `var(${variable})`;
    return getComputedStyle(probe).color;
  }

  function read(figure) {
    const script = figure.querySelector("script");
    const isColour = (key, value) => key.endsWith("color") && typeof value === "string" && value.startsWith("--");
    const { data, layout } = JSON.parse(script.textContent, (key, value) => (isColour(key, value) ? colour(value, script) : value));
    if (layout.xaxis?.type === "date") {
      // As text, because Plotly would shift a number into the browser's time zone.
      for (const trace of data) trace.x = trace.x.map((at) => (at === null ? null : new Date(at * 1000).toISOString().slice(0, -1)));
    }
    return { data, layout, config };
  }

  function listen(plot) {
    plot.on("plotly_click", ({ points, event }) => {
      const near = ({ yaxis, y }) => Math.abs(plot.getBoundingClientRect().top + yaxis._offset + yaxis.l2p(y) - event.clientY) < 12;
      const link = points.find((point) => point.customdata && near(point))?.customdata;
      if (link && source) location.assign(link);
    });
    plot.on("plotly_relayout", (change) => {
      if (plot.layout.xaxis.type !== "date" || !Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
      const range = plot.layout.xaxis.autorange ? [] : plot.layout.xaxis.range;
      const detail = range.map((at) => `${at.slice(0, 19).replace(" ", "T")}${at.length > 10 ? "" : "T00:00"}Z`);
      plot.dispatchEvent(new CustomEvent("zoom", { detail, bubbles: true }));
    });
  }

  async function draw(figure) {
    await plotly();
    const plot = figure.querySelector(".plot");
    const state = getComputedStyle(document.body).color + figure.querySelector("script").textContent;
    // Redrawing in the middle of a drag would end the drag.
    if (drawn.get(plot) === state || document.querySelector(".dragcover")) return;
    const first = !drawn.has(plot);
    drawn.set(plot, state);
    await Plotly.react(plot, read(figure));
    if (first) listen(plot);
  }

  const drawAll = () => document.querySelectorAll("figure.chart").forEach(draw);
  document.addEventListener("redraw", drawAll);
  document.addEventListener("mouseup", () => setTimeout(drawAll));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  drawAll();
})();
