function render({ model, el }) {
  el.innerHTML = `
    <div class="ek ek-compare tex2jax_ignore mathjax_ignore" data-lm-suppress-shortcuts="true">
      <div class="ek-bar">
        <label>Baseline <select name="baseline"></select></label>
        <label>Candidate <select name="candidate"></select></label>
        <select name="add" aria-label="Show another run"></select><span class="also"></span>
      </div>
      <div class="problem"></div><div class="top"></div>
      <div class="ek-bar">
        <span class="groups"></span>
        <select name="where" aria-label="Filter by score or metadata"></select>
        <select name="sort" aria-label="Sort"></select>
        <input name="search" type="search" placeholder="Search" aria-label="Search">
      </div>
      <div class="rows"></div>
      <div class="ek-bar">
        <button name="previous" aria-label="Previous page">‹</button><span class="range"></span>
        <button name="next" aria-label="Next page">›</button><small>Click a row for its whole record.</small>
      </div>
    </div>`;
  const part = (selector) => el.querySelector(selector);
  const control = (name) => part(`[name=${name}]`);
  const filter = (chosen) => model.send({ action: "filter", ...chosen });

  function pick(changed) {
    const { baseline, candidate, also } = model.get("head");
    model.send({ action: "pick", baseline, candidate, also, ...changed });
  }

  function fill(name, values, { blank, chosen = "" }) {
    const options = values.map((value) => new Option(value, value));
    control(name).replaceChildren(...(blank ? [new Option(blank, "")] : []), ...options);
    control(name).value = chosen;
    control(name).hidden = !values.length;
  }

  function button(text, value, onclick) {
    return Object.assign(document.createElement("button"), { textContent: text, value, onclick });
  }

  function drawHead() {
    const { runs, baseline, candidate, also, top, groups, conditions, sorts } = model.get("head");
    fill("baseline", runs, { chosen: baseline });
    fill("candidate", runs, { chosen: candidate });
    fill("add", runs.filter((run) => ![baseline, candidate, ...also].includes(run)), { blank: "Show another run" });
    fill("where", conditions, { blank: "Any score or metadata" });
    fill("sort", sorts, { blank: "Regressions first" });
    const without = (run) => pick({ also: also.filter((other) => other !== run) });
    part(".also").replaceChildren(...also.map((run) => button(`${run} ×`, run, () => without(run))));
    part(".groups").replaceChildren(
      ...groups.map(([show, count]) => button(`${show} ${count.toLocaleString("en")}`, show, () => filter({ show }))),
    );
    part(".top").innerHTML = top;
    drawBody();
  }

  function drawBody() {
    const body = model.get("body");
    part(".rows").innerHTML = body.table;
    part(".range").textContent = body.range;
    for (const name of ["where", "sort"]) control(name).value = body[name];
    if (document.activeElement !== control("search")) control("search").value = body.search;
    for (const group of part(".groups").children) group.setAttribute("aria-pressed", group.value === body.show);
    control("previous").disabled = body.page === 0;
    control("next").disabled = body.page >= body.pages - 1;
  }

  function toggle(event) {
    const place = event.target.closest("tr[data-place]")?.dataset.place;
    if (place && getSelection().isCollapsed) filter({ open: +place === model.get("body").open ? -1 : +place });
  }

  let typing;
  control("search").oninput = (event) => {
    clearTimeout(typing);
    typing = setTimeout(() => filter({ search: event.target.value }), 120);
  };
  for (const name of ["baseline", "candidate"]) control(name).onchange = (event) => pick({ [name]: event.target.value });
  for (const name of ["where", "sort"]) control(name).onchange = (event) => filter({ [name]: event.target.value });
  control("add").onchange = (event) => pick({ also: [...model.get("head").also, event.target.value] });
  control("previous").onclick = () => filter({ page: model.get("body").page - 1 });
  control("next").onclick = () => filter({ page: model.get("body").page + 1 });
  part(".rows").onclick = toggle;
  part(".rows").onkeydown = (event) => event.key === "Enter" && toggle(event);
  model.on("change:head", drawHead);
  model.on("change:body", drawBody);
  model.on("change:problem", () => (part(".problem").innerHTML = model.get("problem")));
  drawHead();
}

export default { render };
