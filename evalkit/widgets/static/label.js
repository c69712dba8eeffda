const CHOICES = { p: "pass", f: "fail", s: "skip", u: "undo" };
const BOXES = { n: "note", t: "tags" };
const STEPS = { arrowleft: -1, arrowright: 1 };
const MOVES = ["mark", "undo", "step", "rename"]; // these may change the answer on show, or its tags

function render({ model, el }) {
  el.innerHTML = `
    <div class="ek ek-label" tabindex="-1">
      <div class="ek-bar">
        <progress></progress><span class="count"></span><small class="hint"></small>
        <small class="reviewer"></small>
      </div>
      <div class="card" tabindex="0"></div>
      <div class="ek-bar tags"></div>
      <div class="ek-bar boxes">
        <input name="tags" aria-label="Tags" placeholder="Tags (T), separated by commas">
        <input name="note" aria-label="Note" placeholder="Note (N). Enter leaves the box.">
      </div>
      <div class="ek-bar choices">
        <button value="pass" class="good">Pass <kbd>P</kbd></button>
        <button value="fail" class="bad">Fail <kbd>F</kbd></button>
        <button value="skip">Skip <kbd>S</kbd></button>
        <button value="undo">Undo <kbd>U</kbd></button>
        <span class="gap"></span><small class="where"></small>
        <button name="back" aria-label="Previous answer" title="Previous answer">←</button>
        <button name="forward" aria-label="Next answer" title="Next answer">→</button>
      </div>
      <details class="rename">
        <summary><small>Rename a tag</small></summary>
        <div class="ek-bar">
          <select name="old" aria-label="Tag to rename"></select> to
          <input name="new" aria-label="New name" placeholder="A name in use merges the two" size="28">
          <button name="rename">Rename</button>
        </div>
      </details>
      <div class="last" aria-live="polite"></div><div class="problem"></div>
    </div>`;
  const root = el.firstElementChild;
  const part = (selector) => root.querySelector(selector);
  const box = (name) => part(`[name=${name}]`);
  const card = part(".card");
  const toCard = () => card.focus({ preventScroll: true }); // where the arrow keys scroll the answer
  const saving = () => model.unanswered.find(({ action }) => action === "mark");
  const tagsIn = (text) => text.split(/[,;|｜、]/).map((tag) => tag.trim()).filter(Boolean);
  const moving = () => model.unanswered.some(({ action }) => MOVES.includes(action));
  const choices = root.querySelectorAll(".choices [value]");
  let ahead = null; // what is typed before the next answer appears; it is added to that answer's note and tags

  function typed() {
    if (moving()) return ahead ?? { note: "", tags: "" };
    const sent = model.unanswered.findLast(({ action, place }) => action === "type" && place === model.get("view").place);
    const { note, tags } = sent ?? model.get("values");
    return { note, tags };
  }

  function type(changes) {
    if (moving()) ahead = { ...typed(), ...changes };
    else model.send({ action: "type", place: model.get("view").place, ...typed(), ...changes });
    draw();
  }

  function choose(label) {
    const { place } = model.get("view");
    if (label === "undo") model.send({ action: "undo" });
    else if (!moving() && place >= 0) model.send({ action: "mark", place, label, ...typed() }); // only for an answer on show
    toCard();
  }

  function step(step) {
    model.send({ action: "step", step });
    toCard();
  }

  function rename() {
    model.send({ action: "rename", old: box("old").value, new: box("new").value });
    box("new").value = "";
    toCard();
  }

  function toggle(tag) {
    const tags = tagsIn(typed().tags);
    type({ tags: (tags.includes(tag) ? tags.filter((other) => other !== tag) : [...tags, tag]).join(", ") });
    toCard();
  }

  let drawn = {};
  function draw() {
    if (ahead && !moving()) {
      const early = ahead, { note, tags } = typed(), join = (glue, ...texts) => texts.filter(Boolean).join(glue);
      ahead = null;
      return type({ note: join(" ", note, early.note), tags: join(", ", tags, early.tags) });
    }
    const view = model.get("view"), values = typed(), unsaved = saving();
    if (view.card !== drawn.card) Object.assign(card, { innerHTML: view.card, scrollTop: 0 });
    if (view !== drawn) {
      const button = (value, at) => make("button", { value, onclick: () => toggle(value) }, ...(at < 9 ? [make("kbd", {}, at + 1), " "] : []), value);
      part(".tags").replaceChildren(...view.tags.map(button));
      box("old").replaceChildren(...view.tags.map((tag) => new Option(tag, tag, false, tag === box("old").value)));
      part(".rename").hidden = !view.tags.length;
      part(".where").textContent = view.place < 0 ? "" : `Answer ${(view.place + 1).toLocaleString("en")}`;
      part(".last").innerHTML = view.last;
    }
    drawn = unsaved ? { card: view.card } : view;
    if (unsaved) part(".last").replaceChildren(make("p", {}, ["Not saved yet: " + unsaved.label, unsaved.tags, unsaved.note].filter(Boolean).join(" · ")));
    Object.assign(part("progress"), { max: view.total, value: view.done });
    part(".count").textContent = view.count;
    for (const name of ["note", "tags"]) {
      if (box(name).value !== values[name]) box(name).value = values[name];
      box(name).disabled = view.place < 0;
    }
    part(".reviewer").textContent = `Reviewer: ${view.reviewer}`;
    box("back").disabled = view.place === 0 || !view.total;
    box("forward").disabled = view.place < 0;
    for (const button of part(".tags").children) button.ariaPressed = tagsIn(values.tags).includes(button.value);
    for (const button of choices) button.disabled = button.value === "undo" ? !view.can_undo : view.place < 0;
  }
  model.watch(draw);
  model.show(part(".problem"), "problem");

  // The second click of a double-click would label the next answer unseen.
  for (const button of choices) button.onclick = ({ detail }) => (detail > 1 ? toCard() : choose(button.value));
  box("back").onclick = () => step(-1);
  box("forward").onclick = () => step(1);
  box("rename").onclick = rename;
  for (const name of ["note", "tags"]) box(name).oninput = ({ target }) => type({ [name]: target.value });
  root.onfocus = toCard;
  root.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const key = event.key.toLowerCase(), tag = /^[1-9]$/.test(key) && model.get("view").tags[key - 1];
    if (event.target.matches("input, select")) {
      if (key === "enter" && event.target === box("new")) rename();
      else if (key === "enter" || key === "escape") toCard();
    } else if (STEPS[key]) {
      step(STEPS[key]);
    } else if (BOXES[key]) {
      event.preventDefault();
      if (key === "t" && tagsIn(typed().tags).length) type({ tags: [...tagsIn(typed().tags), ""].join(", ") });
      box(BOXES[key]).focus();
    } else if (!event.repeat) {
      if (CHOICES[key]) choose(CHOICES[key]);
      if (tag) toggle(tag);
    }
  };
}
