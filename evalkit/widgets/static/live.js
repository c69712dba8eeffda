// Sliders and switches above the kernel's HTML and figure.
const PLOTLY = Symbol.for("evalkit.plotly"); // one copy serves every widget of the page

// The wrapper makes the bundle export itself, whatever module loader the page has.
async function load(source) {
  const parts = ["const module = { exports: {} }, exports = module.exports, define = undefined;", source, "\nexport default module.exports;"];
  return (await import(URL.createObjectURL(new Blob(parts, { type: "text/javascript" })))).default;
}

function addControl(bar, model, name) {
  const control = () => model.get("controls")[name];
  const { label, stops, typed } = control();
  const input = make("input", { type: stops.length ? "range" : "checkbox", ariaLabel: label });
  if (!stops.length) {
    bar.append(make("label", {}, input, label));
    return model.bind(input, name);
  }
  const readout = typed ? make("input", { ariaLabel: `Type the ${label.toLowerCase()}` }) : make("output", { role: "none" });
  let typing = false;
  bar.append(make("label", { className: "ek-slider" }, label, readout, input));
  input.oninput = () => model.set({ [name]: control().stops[input.value] });
  readout.oninput = () => (typing = true);
  readout.onchange = () => {
    typing = false;
    model.set({ [name]: readout.value });
  };
  model.watch(() => {
    const { stops, texts } = control(), at = stops.indexOf(model.values()[name]);
    if (at < 0) return; // typed, and not read by the kernel yet
    Object.assign(input, { max: stops.length - 1, value: at, ariaValueText: texts[at] });
    if (!typing) readout.value = texts[at];
  });
}

function render({ model, el }) {
  const [bar, problem, text, chart] = ["ek-bar", "", "", "ek-figure"].map((className) => make("div", { className }));
  el.append(make("div", { className: "ek ek-live" }, bar, problem, text, chart));
  for (const name of Object.keys(model.get("controls"))) addControl(bar, model, name);
  model.show(problem, "problem");
  model.show(text, "text");

  async function draw() {
    const plotly = await window[PLOTLY], { data, layout } = JSON.parse(model.get("chart"));
    chart.style.height = `${layout.height}px`;
    if (!plotly || !chart.clientWidth) return; // its arrival, or a width, brings another call
    plotly.react(chart, data, { ...layout, width: chart.clientWidth }, { displayModeBar: false, typesetMath: false });
  }

  model.on("change:chart", draw);
  model.on("msg:custom", ({ plotly }) => {
    window[PLOTLY] ??= load(plotly);
    draw();
  });
  if (!window[PLOTLY]) model.send({ action: "plotly" });
  const watcher = new ResizeObserver(draw);
  watcher.observe(chart);
  return () => watcher.disconnect();
}
