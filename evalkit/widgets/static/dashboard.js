// The dashboard's page. Python sends the numbers, and HTML that it has already escaped.
const WIDTH = 300, HEIGHT = 84, PAD = 6;

function add(parent, name, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
  return parent.appendChild(shape);
}

const box = (parent, className, ...children) => parent.appendChild(make("div", { className }, ...children));

// Returns a function that marks the chosen day.
function drawChart(parent, chart, days, alerts, choose) {
  const card = box(parent, "ek-chart"), reading = make("small");
  card.dataset.metric = chart.metric;
  box(card, "ek-ends", make("b", {}, chart.title), reading);
  const svg = add(card, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": chart.title });
  const numbers = [...chart.line, ...chart.low, ...chart.high].filter((number) => number !== null);
  const least = Math.min(...numbers), span = Math.max(...numbers) - least;
  const step = WIDTH / days.length;
  const x = (at) => (at + 0.5) * step;
  const y = (value) => HEIGHT - PAD - (span ? (value - least) / span : 0.5) * (HEIGHT - 2 * PAD);
  const points = (line) => line.flatMap((value, at) => (value === null ? [] : `${x(at)},${y(value)}`));
  add(svg, "polygon", { class: "band", points: [...points(chart.low), ...points(chart.high).reverse()].join(" ") });
  const stroke = (value, at) => (value === null ? "" : `${(chart.line[at - 1] ?? null) === null ? "M" : "L"}${x(at)},${y(value)}h0`);
  add(svg, "path", { class: "line", d: chart.line.map(stroke).join("") });
  for (const alert of alerts.filter((alert) => alert.metric === chart.metric)) {
    const began = Math.max(days.indexOf(alert.began), 0), at = days.indexOf(alert.day);
    if (at < 0) continue; // raised before the days on show
    add(svg, "rect", { class: "since", x: began * step, width: (at - began + 1) * step, height: HEIGHT });
    add(svg, "circle", { class: "alert", cx: x(at), cy: chart.line[at] === null ? PAD : y(chart.line[at]), r: 4 });
  }
  let chosen = days.length - 1;
  const read = (at) => (reading.textContent = `${days[at].slice(5)}: ${chart.labels[at]}`);
  const strips = days.map((day, at) => {
    const strip = add(svg, "rect", { class: "day", "data-day": day, x: at * step, width: step, height: HEIGHT });
    strip.onmouseenter = () => read(at);
    strip.onclick = () => choose({ metric: chart.metric, day });
    return strip;
  });
  svg.onmouseleave = () => read(chosen);
  return (day) => {
    chosen = days.includes(day) ? days.indexOf(day) : chosen;
    strips.forEach((strip, at) => strip.classList.toggle("chosen", days[at] === day));
    read(chosen);
  };
}

function render({ model, el }) {
  const root = box(el, "ek ek-dashboard");
  const { days, slices, alerts, notes, zone } = model.get("overview");
  box(root, "").innerHTML = notes;
  const slice = make("select", { ariaLabel: "Slice", hidden: slices.length < 2 }, ...slices.map((name) => new Option(name)));
  slice.onchange = () => model.set({ slice: slice.selectedIndex });
  box(root, "ek-bar", slice, make("small", {}, `${days[0]} to ${days.at(-1)}, ${zone}. Grey is the usual range, and a dot is an alert. Click a day or an alert.`));
  const grid = box(root, "ek-charts");
  const buttons = alerts.map(({ text, slice, metric, day }) => make("button", { onclick: () => model.set({ slice, metric, day }) }, text));
  box(root, "ek-bar ek-alerts", ...buttons);
  // Whatever a reply can resize comes after the controls, so that none of them moves under the mouse.
  const picker = make("input", { type: "date", min: days[0], max: days.at(-1), ariaLabel: "Day" });
  picker.onchange = () => days.includes(picker.value) && model.set({ day: picker.value });
  const draft = make("button", { onclick: () => model.send({ action: "draft" }) }, "Draft items");
  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search", size: 12 });
  const behind = make("input", { type: "checkbox" });
  box(root, "ek-bar", picker, draft, search, make("label", {}, behind, " Behind the alert"), ...pager(model, "listing"));
  model.bind(search, "search");
  model.bind(behind, "behind");
  for (const name of ["problem", "story", "drafted"]) model.show(box(root, `ek-${name}`), name);
  const table = box(root, "ek-chats");
  let marks, drawn, shownDay;

  model.watch(() => {
    const values = model.values();
    if (drawn !== model.get("charts")) {
      drawn = model.get("charts");
      grid.replaceChildren();
      marks = drawn.map((chart) => drawChart(grid, chart, days, alerts.filter((alert) => alert.slice === model.get("values").slice), model.set));
    }
    marks.forEach((mark) => mark(values.day));
    buttons.forEach((button, at) => (button.ariaPressed = ["slice", "metric", "day"].every((name) => alerts[at][name] === values[name])));
    slice.selectedIndex = values.slice;
    if (shownDay !== values.day && picker.value !== values.day) picker.value = values.day; // a date may be half typed
    shownDay = values.day;
    draft.disabled = search.disabled = !values.day;
    behind.disabled = !model.get("story");
    table.innerHTML = model.get("listing").table ?? "";
  });
}
