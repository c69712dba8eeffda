function render({ model, el }) {
  el.innerHTML = `
    <div class="ek ek-compare">
      <div class="ek-bar">
        <label>Baseline <select name="baseline"></select></label>
        <label>Candidate <select name="candidate"></select></label>
        <select name="add" aria-label="Show another run"></select><span class="also"></span>
      </div>
      <div class="problem"></div><div class="top"></div>
      <div class="ek-bar filters">
        <span class="groups"></span>
        <select name="where" aria-label="Filter by score or metadata"></select>
        <select name="sort" aria-label="Sort"></select>
        <input name="search" type="search" placeholder="Search" aria-label="Search">
      </div>
      <div class="items"></div>
      <div class="ek-bar">
        <button name="previous" aria-label="Previous page">‹</button><span class="range"></span>
        <button name="next" aria-label="Next page">›</button><small>Click an item for its whole record.</small>
      </div>
    </div>`;
  const part = (selector) => el.querySelector(selector);
  const control = (name) => part(`[name=${name}]`);
  const send = (action, values) => model.send({ action, ...values });
  const list = part(".items");

  function fill(name, values, blank) {
    control(name).replaceChildren(...(blank ? [new Option(blank, "")] : []), ...values.map((value) => new Option(value, value)));
    control(name).hidden = !values.length;
  }

  let head, turned = false;
  model.watch(() => {
    if (head !== model.get("head")) {
      const { runs, shown, top, show, counts, where, sort } = (head = model.get("head"));
      fill("baseline", runs);
      fill("candidate", runs);
      fill("add", runs.filter((run) => !shown.includes(run)), "Show another run");
      fill("where", where, "Any score or metadata");
      fill("sort", sort, "Regressions first");
      const drop = (run) => make("button", { onclick: () => send("pick", { drop: run }) }, `${run} ×`);
      const group = (value, at) => make("button", { value, onclick: () => model.set({ show: value }) }, `${value} ${counts[at].toLocaleString("en")}`);
      part(".also").replaceChildren(...shown.slice(2).map(drop));
      part(".groups").replaceChildren(...show.map(group));
      part(".top").innerHTML = top;
    }
    if (!model.unanswered.length) [control("baseline").value, control("candidate").value] = head.shown;
    for (const group of part(".groups").children) group.ariaPressed = group.value === model.values().show;

    const { items, range, more } = model.get("body");
    const focused = list.contains(document.activeElement) && document.activeElement.dataset.place;
    // Only an item that changed is replaced, so that the page does not move and open folds stay open.
    while (list.children.length > items.length) list.lastChild.remove();
    items.forEach((source, at) => {
      const old = list.children[at];
      if (old?.source === source) return;
      const item = Object.assign(make("div", { innerHTML: source }).firstChild, { source });
      item.answers = item.dataset.place + [...item.querySelectorAll(":scope > :not(.ek-record)")].map((part) => part.outerHTML);
      if (!old) return list.append(item);
      const [was, now] = [old, item].map((element) => element.querySelector(":scope > .ek-record"));
      if (old.answers !== item.answers || !was === !now) return old.replaceWith(item);
      was ? was.remove() : old.append(now);
      old.source = source;
    });
    if (focused) part(`[data-place="${focused}"]`)?.focus({ preventScroll: true });
    if (turned && !model.unanswered.length) {
      turned = false;
      part(".filters").scrollIntoView({ block: "nearest" }); // a new page is read from its top
    }
    part(".range").textContent = range;
    control("previous").disabled = !more[0];
    control("next").disabled = !more[1];
  });
  for (const name of ["where", "sort", "search"]) model.bind(control(name), name);
  model.show(part(".problem"), "problem");

  // Each of these says what was done, never what state should follow: the kernel may still owe earlier answers.
  for (const name of ["baseline", "candidate", "add"]) control(name).onchange = (event) => send("pick", { [name]: event.target.value });
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    control(name).onclick = () => {
      send("turn", { step });
      turned = true;
    };
  }
  const placeOf = (element) => !element.closest("summary, img, .ek-record") && element.closest("[data-place]")?.dataset.place;
  const toggle = (place) => place && send("toggle", { place: +place });
  let pressed; // no click event comes if the items are redrawn while the button is down
  list.onpointerdown = (event) => (pressed = event.button === 0 && placeOf(event.target));
  list.onpointerup = () => {
    if (getSelection().isCollapsed) toggle(pressed);
    pressed = null;
  };
  list.addEventListener("keydown", (event) => event.key === "Enter" && toggle(placeOf(event.target)));
}
