// The page's half of `App`. It follows each widget's own script, which defines `render({ model, el })`.
const NOTICE_MS = 1000, LOCK_MS = 5000; // how long the kernel may be silent while it owes an answer
const NOTICES = {
  slow: "Waiting for the kernel…",
  silent: "The kernel has not answered, so this widget is paused until it is free. Anything just typed is not saved yet. If the kernel was restarted, copy that and run the cell again.",
  gone: "This widget's kernel has stopped, so it takes no more input and saves nothing. Copy what you typed, then run this cell and those above it.",
};

function make(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

const unique = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
const isSaveKey = (event) => (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase() === "s";

// Buttons that turn `values.page`, around the `range` in a trait that holds the result of `page_of`.
function pager(model, name) {
  const turn = (text, ariaLabel, step) => make("button", { ariaLabel, onclick: () => model.set({ page: model.values().page + step }) }, text);
  const back = turn("‹", "Previous page", -1), next = turn("›", "Next page", 1), range = make("small");
  model.watch(() => {
    const paging = { range: "", more: [false, false], ...model.get(name) };
    range.textContent = paging.range;
    [back.disabled, next.disabled] = paging.more.map((more) => !more);
  });
  return [back, next, range];
}

// Returns a function that shows one of the notices, or none, and locks `body` if need be.
function guard(frame, body) {
  const notice = frame.insertBefore(make("div", { className: "ek ek-notice", role: "alert" }), body);
  let locked = false;
  // The notice keeps to the part of the widget that is on the screen. Jupyter's output boxes defeat `position: sticky`.
  const observer = new IntersectionObserver(([{ intersectionRect: seen, boundingClientRect: whole, isIntersecting }]) => {
    const hidden = isIntersecting ? Math.min(seen.top - whole.top, whole.height - notice.offsetHeight) : 0;
    notice.style.translate = `0 ${hidden}px`;
    observer.disconnect();
  });
  const follow = () => observer.observe(frame);
  // `inert` would stop the copying of what was typed, and hand the keys to the notebook, where X cuts the cell.
  for (const type of ["keydown", "click", "mousedown", "pointerdown", "pointerup", "change"]) {
    const block = (event) => {
      if (!locked) return;
      event.stopPropagation();
      if (event.key !== "Tab" && event.target.closest("select, button, input:is([type=range], [type=checkbox], [type=file])")) event.preventDefault();
    };
    body.addEventListener(type, block, true);
  }
  return (state) => {
    locked = state === "silent" || state === "gone";
    frame.dataset.kernel = state;
    notice.textContent = NOTICES[state] ?? "";
    document[NOTICES[state] ? "addEventListener" : "removeEventListener"]("scroll", follow, true);
    if (NOTICES[state]) follow();
    body.ariaDisabled = String(locked);
    for (const box of body.querySelectorAll("input, textarea")) box.readOnly = locked;
  };
}

// The kernel's state, and the messages that it has not answered yet. A page draws from these two alone.
function connect(kernel, isGone, report) {
  const unanswered = [], watchers = [];
  let held = null, timers = [], gone = false;

  function check() {
    timers.forEach(clearTimeout);
    gone ||= isGone();
    report(gone ? "gone" : unanswered.length ? "asked" : "ready");
    const notice = () => report("slow"), lock = () => report("silent");
    timers = gone || !unanswered.length ? [] : [setTimeout(notice, NOTICE_MS), setTimeout(lock, LOCK_MS)];
  }

  function post(message, buffers) {
    try {
      kernel.send(message, undefined, buffers);
    } catch {
      gone = true; // the kernel was shut down, or it crashed
      check();
    }
  }

  function flush() {
    if (held) post(held);
    held = null;
  }

  // Settings made while the kernel is at work go as one message, so that a dragged slider builds no backlog.
  function send(message, buffers) {
    if (held && message.action === "set") {
      Object.assign(held, message);
    } else {
      flush();
      unanswered.push({ ...message, ticket: unique() });
      if (message.action === "set" && unanswered.length > 1) held = unanswered.at(-1);
      else post(unanswered.at(-1), buffers);
      if (unanswered.length === 1) check();
    }
    watchers.forEach((draw) => draw());
  }

  kernel.on("change:answered", () => {
    unanswered.splice(0, unanswered.findIndex(({ ticket }) => ticket === kernel.get("answered")) + 1);
    flush();
    check();
  });
  kernel.on("comm_live_update", check);
  kernel.on("change", () => watchers.forEach((draw) => draw()));

  const values = () => Object.assign({}, kernel.get("values"), ...unanswered.filter(({ action }) => action === "set"));
  const set = (changes) => send({ action: "set", ...changes });

  // Calls `draw` now, and whenever the kernel's state or the unanswered messages change.
  function watch(draw) {
    watchers.push(draw);
    draw();
  }

  // Ties a box, menu or switch to the kernel's `values[name]`.
  function bind(control, name) {
    const property = control.type === "checkbox" ? "checked" : "value";
    control.addEventListener("input", () => set({ [name]: control[property] }));
    watch(() => control[property] === values()[name] || (control[property] = values()[name]));
  }

  // Keeps an element filled with the HTML in one of the kernel's traits.
  function show(element, name) {
    const fill = () => (element.innerHTML = kernel.get(name));
    kernel.on(`change:${name}`, fill);
    fill();
  }

  return { get: kernel.get, on: kernel.on, send, unanswered, values, set, watch, bind, show, check };
}

// A click on a picture fills the window with its small copy, until the kernel has sent a sharp one.
function enlargePictures(frame, model) {
  const large = make("img"), dialog = frame.insertBefore(make("dialog", { className: "ek-enlarged" }, large), frame.firstChild);
  dialog.onclick = () => dialog.close();
  model.on("msg:custom", ({ picture, hash }) => picture && hash === large.dataset.hash && (large.src = picture));
  function enlarge(event) {
    const small = event.target.closest(".ek-pictures img");
    if (!small) return;
    event.preventDefault();
    Object.assign(large, { src: small.src, alt: small.alt }).dataset.hash = small.dataset.hash;
    dialog.showModal();
    model.send({ action: "enlarge", path: small.title, image_hash: small.dataset.hash });
  }
  frame.addEventListener("click", enlarge);
  frame.addEventListener("keydown", (event) => event.key === "Enter" && enlarge(event));
}

export default {
  async render({ model: page, el, host }) {
    const kernel = await host.getModel(`anywidget:${page.get("app")}`);
    const hint = `.ek-hint-${page.get("app")}`, body = make("div");
    const style = `${page.get("css")} ${hint}, :is(.jp-OutputArea-child, .output_area):has(${hint}) { display: none !important; }`;
    const frame = make("div", { className: "ek-app tex2jax_ignore mathjax_ignore" }, body); // users' $…$ is text
    el.append(make("style", {}, style), frame);
    // Without both, JupyterLab takes a key pressed on a button for a notebook command, such as "cut this cell".
    el.dataset.lmSuppressShortcuts = "true";
    el.addEventListener("keydown", (event) => event.stopPropagation());
    const saveNotebook = (event) => {
      if (!isSaveKey(event)) return;
      event.preventDefault();
      el.parentElement.dispatchEvent(new KeyboardEvent("keydown", event));
    };
    el.addEventListener("keydown", saveNotebook, true);
    const whole = await page.widget_manager.get_model(page.get("app")); // anywidget's view of it lacks comm_live
    const model = connect(kernel, () => !whole.comm_live, guard(frame, body));
    enlargePictures(frame, model);
    const cleanUp = render({ model, el: body });
    model.check();
    return cleanUp;
  },
};
