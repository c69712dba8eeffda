// The editor's page. Every keystroke goes to the kernel, which holds the edits and sends back what to show.

function make(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function render({ model, el }) {
  const send = (action, values = {}) => model.send({ action, ...values });
  const button = (text, onclick, ariaLabel = text) => make("button", { onclick, ariaLabel }, text);
  const bar = (...children) => make("div", { className: "ek-bar" }, ...children);
  let shown = null; // the key of the item in the form

  const find = () => send("find", { text: search.value, only: only.value });
  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search", oninput: find });
  const kinds = { "": "All items", "no check": "No check yet", "to fix": "To fix", unsaved: "Unsaved" };
  const options = Object.entries(kinds).map(([value, text]) => make("option", { value }, text));
  const only = make("select", { ariaLabel: "Show", onchange: find }, ...options);
  const path = make("input", { placeholder: "eval_set.csv", ariaLabel: "File", className: "ek-path" });
  path.value = model.get("view").path;
  const status = make("span", { className: "muted", role: "status" });
  const [problem, list, fields, verdict] = ["", "ek-list", "ek-fields", ""].map((className) => make("div", { className }));
  const range = make("small");
  const back = button("‹", () => send("turn", { step: -1 }), "Previous page");
  const next = button("›", () => send("turn", { step: 1 }), "Next page");
  const answer = make("textarea", { placeholder: "Type an answer to try against this item", ariaLabel: "Answer" });
  const remove = button("Remove", () => send("remove", { key: shown }));
  const undo = button("Undo", () => {
    undo.focus(); // Safari leaves the focus in the field, which would then keep its text
    send("undo", { key: shown });
  });
  const attempt = button("Try the answer", () => send("try", { key: shown, answer: answer.value }));
  const form = make("div", {}, fields, answer, bar(attempt, make("span", { className: "ek-gap" }), undo, remove), verdict);

  el.classList.add("ek", "ek-editor", "tex2jax_ignore", "mathjax_ignore");
  el.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take a key on a button for a notebook command
  el.append(
    bar(search, only, button("Add item", () => send("add"))),
    make("div", { className: "ek-panes" }, make("div", {}, list, bar(back, range, next)), form),
    bar(path, button("Save", () => send("save", { path: path.value })), status),
    problem,
  );

  // Rows are changed in place, so that an update between pressing and releasing the mouse loses no click.
  function drawRows(rows, open) {
    while (list.children.length > rows.length) list.lastChild.remove();
    rows.forEach((row, position) => {
      const line = list.children[position] ?? list.appendChild(make("button", {}, make("small"), make("span"), make("span")));
      const [id, question, mark] = line.children;
      line.onclick = () => send("open", { key: row.key });
      line.ariaPressed = String(row.key === open);
      line.classList.toggle("ek-removed", row.mark === "removed");
      line.title = row.id;
      id.textContent = (row.changed ? "● " : "") + row.id;
      question.textContent = row.question || "(new item)";
      mark.textContent = row.mark;
      mark.className = row.mark === "to fix" ? "bad" : "warn";
    });
  }

  function drawForm(item) {
    const typing = shown === item.key && fields.contains(document.activeElement);
    const fresh = shown !== item.key && !item.fields[1][1];
    shown = item.key;
    item.fields.forEach(([field, text, placeholder], position) => {
      const label = fields.children[position] ?? fields.appendChild(make("label", {}, make("small"), make("textarea", { rows: 1 })));
      const [name, input] = label.children;
      name.textContent = field;
      Object.assign(input, { placeholder, disabled: item.removed, ariaLabel: field });
      input.oninput = () => send("edit", { key: item.key, field, text: input.value });
      if (!typing) input.value = text; // the kernel's copy may be a few keystrokes behind
    });
    if (fresh) fields.children[1].lastChild.focus({ preventScroll: true });
    undo.disabled = !item.changed;
    remove.disabled = attempt.disabled = item.removed;
    verdict.innerHTML = item.verdict;
  }

  function draw() {
    const view = model.get("view");
    drawRows(view.rows, view.form?.key);
    range.textContent = view.range;
    [back.disabled, next.disabled] = view.more.map((more) => !more);
    status.textContent = view.status;
    problem.innerHTML = model.get("problem");
    form.hidden = !view.form;
    if (view.form) drawForm(view.form);
  }

  model.on("change:view", draw);
  model.on("change:problem", draw);
  draw();
}

export default { render };
