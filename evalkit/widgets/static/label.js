const CHOICES = { p: "pass", f: "fail", s: "skip", u: "undo" };
const BOXES = { n: "note", t: "tags" };
const STEPS = { arrowleft: -1, arrowright: 1 };
const PAUSE_MS = 700; // a label is one line of its file, so it takes a note when the typing pauses, not at each key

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
  const tagsIn = (text) => text.split(/[,;|｜、]/).map((tag) => tag.trim()).filter(Boolean);
  const choices = root.querySelectorAll(".choices [value]"), boxes = [box("note"), box("tags")];
  let shown; // the view whose answer is on the screen. Every label and note is sent with its place.
  let typing = false, pause = null;

  function send(action, more) {
    clearTimeout(pause);
    pause = null;
    model.send({ action, place: shown.place, note: box("note").value, tags: box("tags").value, ...more });
  }

  function type() {
    send("type", { paused: false });
    pause = setTimeout(() => send("type"), PAUSE_MS);
  }

  function choose(label) {
    if (label !== "undo" && shown.place >= 0) send("mark", { label });
    toCard();
    if (label === "undo") model.send({ action: "undo" });
  }

  function step(step) {
    toCard();
    model.send({ action: "step", step });
  }

  function rename() {
    model.send({ action: "rename", old: box("old").value, new: box("new").value });
    box("new").value = "";
    toCard();
  }

  function toggle(tag) {
    if (shown.place < 0) return;
    const tags = tagsIn(box("tags").value);
    box("tags").value = (tags.includes(tag) ? tags.filter((other) => other !== tag) : [...tags, tag]).join(", ");
    send("type");
    toCard();
  }

  let drawn;
  function draw() {
    const view = model.get("view"), unsaved = model.unanswered.findLast(({ action }) => action === "mark");
    // An answer stays on the screen while its note is being typed, or the rest of the note would go to the next one.
    if (!typing || view.place === shown.place) {
      if (view.card !== shown?.card) Object.assign(card, { innerHTML: view.card, scrollTop: 0 });
      shown = view;
    }
    if (!typing) {
      const texts = model.unanswered.findLast(({ place }) => place === shown.place) ?? model.get("values");
      for (const each of boxes) Object.assign(each, { value: texts[each.name], disabled: shown.place < 0 });
    }
    if (view !== drawn) {
      const button = (value, at) => make("button", { value, onclick: () => toggle(value) }, ...(at < 9 ? [make("kbd", {}, at + 1), " "] : []), value);
      part(".tags").replaceChildren(...view.tags.map(button));
      box("old").replaceChildren(...view.tags.map((tag) => new Option(tag, tag, false, tag === box("old").value)));
      part(".rename").hidden = !view.tags.length;
      part(".last").innerHTML = view.last;
    }
    drawn = unsaved ? null : view;
    if (unsaved) part(".last").replaceChildren(make("p", {}, ["Not saved yet: " + unsaved.label, unsaved.tags, unsaved.note].filter(Boolean).join(" · ")));
    Object.assign(part("progress"), { max: view.total, value: view.done });
    part(".count").textContent = view.count;
    const where = shown.place < 0 ? "" : `Answer ${(shown.place + 1).toLocaleString("en")}`;
    part(".where").textContent = shown === view ? where : `${where}. Enter shows the next.`;
    part(".reviewer").textContent = `Reviewer: ${view.reviewer}`;
    box("back").disabled = shown.place === 0 || !view.total;
    box("forward").disabled = shown.place < 0;
    for (const button of part(".tags").children) button.ariaPressed = tagsIn(box("tags").value).includes(button.value);
    for (const button of choices) button.disabled = button.value === "undo" ? !view.can_undo : shown.place < 0;
  }
  model.watch(draw);
  model.show(part(".problem"), "problem");

  // The second click of a double-click would label the next answer unseen.
  for (const button of choices) button.onclick = ({ detail }) => (detail > 1 ? toCard() : choose(button.value));
  box("back").onclick = () => step(-1);
  box("forward").onclick = () => step(1);
  box("rename").onclick = rename;
  for (const each of boxes) {
    each.oninput = type;
    each.onfocus = () => (typing = true);
    each.onblur = ({ relatedTarget }) => {
      if (pause) send("type");
      typing = boxes.includes(relatedTarget) || document.activeElement === each; // the second, if another window is in front
      draw();
    };
  }
  // Pressing a button must not leave the box, and so change the answer, before its click arrives.
  root.onmousedown = (event) => {
    if (event.target.closest("button")) event.preventDefault();
  };
  root.onfocus = toCard;
  const finishNote = () => pause && send("type");
  addEventListener("beforeunload", finishNote);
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
      box(BOXES[key]).focus();
      if (key === "t") box("tags").value = [...tagsIn(box("tags").value), ""].join(", ");
    } else if (!event.repeat) {
      if (CHOICES[key]) choose(CHOICES[key]);
      if (tag) toggle(tag);
    }
  };
  return () => removeEventListener("beforeunload", finishNote);
}
