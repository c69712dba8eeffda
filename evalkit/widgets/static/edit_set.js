// The editor's page. Every keystroke goes to the kernel, which holds the edits and sends back what to show.
// The form never waits for it: what the kernel has not answered yet is laid over its last reply.

const HINTS = new Map(Object.entries({
  id: "made from the question if left empty",
  must: "phrases that every good answer has, with | between them",
  must_not: "phrases that no answer may have, with | between them",
  expected: "a good answer, for rules and judges to read",
  rubric: "what a judge should look for",
  checks: 'rules, such as no_promises or [{"length": {"max_words": 50}}]',
  tags: "words to select items by, such as smoke",
}));

function render({ model, el }) {
  const button = (text, onclick, ariaLabel = text) => make("button", { onclick, ariaLabel }, text);
  const bar = (...children) => make("div", { className: "ek-bar" }, ...children);
  const { unanswered } = model;
  const known = new Map(); // each item as the kernel last told it, since its row may leave the list
  let shown = null; // the key of the item in the form

  const send = (action, values) => model.send({ action, ...values });

  function add() {
    send("add", { key: unique() });
    fields.querySelector("[aria-label=question]").focus({ preventScroll: true });
  }

  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const kinds = { "": "All items", "no check": "No check yet", "to fix": "To fix", unsaved: "Unsaved" };
  const options = Object.entries(kinds).map(([value, text]) => make("option", { value }, text));
  const only = make("select", { ariaLabel: "Show" }, ...options);
  const path = make("input", { placeholder: "eval_set.csv", ariaLabel: "File", className: "ek-path" });
  const status = make("span", { className: "muted", role: "status" });
  const [problem, list, fields, verdict] = ["", "ek-list", "ek-fields", ""].map((className) => make("div", { className }));
  const answer = make("textarea", { placeholder: "Type an answer to try against this item", ariaLabel: "Answer" });
  const tools = make("textarea", { rows: 1, placeholder: "Tools that it called: names, or JSON", ariaLabel: "Tools called" });
  const sources = make("textarea", { rows: 1, placeholder: "Sources that it used, with | between them", ariaLabel: "Sources used" });
  const remove = button("Remove", () => send("remove", { key: shown }));
  const undo = button("Undo", () => send("undo", { key: shown }));
  const attempt = button("Try the answer", () => send("try", { key: shown }));
  const form = make("div", {}, fields, answer, tools, sources, bar(attempt, make("span", { className: "ek-gap" }), undo, remove), verdict);

  const checksOnly = model.get("checks_only"), addItem = button("Add item", add);
  for (const control of [addItem, remove, path]) control.hidden = checksOnly;
  el.classList.add("ek", "ek-editor", ...(checksOnly ? ["ek-checks-only"] : []));
  el.append(
    bar(search, only, addItem),
    make("div", { className: "ek-panes" }, make("div", {}, list, bar(...pager(model, "view"))), form),
    bar(path, button("Save", () => send("save")), status),
    problem,
  );

  el.addEventListener("keydown", (event) => isSaveKey(event) && !event.repeat && send("save"));

  // Rows are changed in place, so that an update between pressing and releasing the mouse loses no click.
  function drawRows(rows) {
    while (list.children.length > rows.length) list.lastChild.remove();
    rows.forEach((row, position) => {
      const line = list.children[position] ?? list.appendChild(make("button", {}, make("small"), make("span"), make("span")));
      const [id, question, mark] = line.children;
      line.onclick = () => send("open", { key: row.key });
      line.value = row.key;
      line.classList.toggle("ek-removed", row.mark === "removed");
      line.title = row.id;
      id.textContent = (row.changed ? "● " : "") + (checksOnly ? "" : row.id);
      question.textContent = row.question || "(new item)";
      mark.textContent = row.mark;
      mark.className = row.mark === "to fix" ? "bad" : "warn";
    });
  }

  // The item in the form, as it will be once the kernel has caught up.
  function expected() {
    const key = unanswered.findLast(({ action }) => action === "open" || action === "add")?.key ?? model.get("view").open;
    const item = { key, cells: model.get("fields").map((field) => [field, ""]), removed: false, ...known.get(key) };
    item.typed = new Map(Object.entries(item.typed ?? {}));
    for (const { action, field, text } of unanswered.filter((message) => message.key === key)) {
      if (action === "edit") item.typed.set(field, text);
      if (action === "undo" && !item.removed) item.typed.clear();
      if (action === "undo" || action === "remove") item.removed = action === "remove";
    }
    return item;
  }

  function drawForm() {
    const { key, cells, typed, removed } = expected();
    const view = model.get("view");
    shown = key;
    form.hidden = key === null;
    for (const line of list.children) line.ariaPressed = String(line.value === key);
    cells.forEach(([field, original], position) => {
      const label = fields.children[position] ?? fields.appendChild(make("label", {}, make("small"), make("textarea", { rows: 1 })));
      const [name, input] = label.children;
      const text = typed.get(field) ?? original;
      name.textContent = field;
      Object.assign(input, { placeholder: HINTS.get(model.get("fields")[position]) ?? "", disabled: removed || (checksOnly && position < 2), ariaLabel: field });
      input.oninput = () => send("edit", { key, field, text: input.value });
      if (input.value !== text) input.value = text;
    });
    undo.disabled = !removed && !typed.size;
    remove.disabled = attempt.disabled = removed;
    verdict.innerHTML = (key === view.open && view.warning) || (unanswered.length ? "" : view.verdict);
  }

  function draw() {
    const view = model.get("view");
    for (const [key, cells] of Object.entries(model.get("originals"))) known.set(key, { cells, ...view.edits[key] });
    drawRows(view.rows);
    const unsent = unanswered.some(({ action }) => ["edit", "remove", "undo", "save"].includes(action));
    status.textContent = unsent ? "Not saved yet" : view.status;
    drawForm();
  }

  for (const [name, control] of Object.entries({ search, only, answer, tools, sources, path })) model.bind(control, name);
  model.show(problem, "problem");
  model.watch(draw);
}
