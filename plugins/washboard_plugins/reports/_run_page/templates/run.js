// Shows the condition, metric and view that the address names, and keeps the address in step.

const fragments = new Map(data.fragments);
const pictures = JSON.parse(document.getElementById("pictures").textContent);
const [heat, panel, curves] = ["heat", "condition", "curves"].map((id) => document.getElementById(id));
const firstView = { ...panel.dataset };
let shown = { ...firstView };

function fillPictures(within) {
  for (const image of within.querySelectorAll("[data-picture]")) image.src = pictures[image.dataset.picture];
}

function fill(slot, key) {
  slot.innerHTML = fragments.get(`${slot.id} ${key}`); // escaped when the page was written
  fillPictures(slot);
}

function show(wanted) {
  const changed = (name) => wanted[name] !== shown[name];
  if (changed("condition")) {
    fill(panel, wanted.condition);
    panel.scrollTop = 0;
  }
  if (changed("metric") || changed("view")) fill(heat, `${wanted.metric} ${wanted.view}`);
  if (changed("metric") && curves) {
    curves.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
    fill(curves, wanted.metric);
    drawCharts();
  }
  shown = wanted;
  for (const radio of document.querySelectorAll("[data-sets]")) {
    radio.checked = radio.value === shown[radio.dataset.sets];
  }
  // The heat map is one tab stop; arrow keys move inside it.
  for (const square of heat.querySelectorAll("button")) {
    square.ariaPressed = square.dataset.opens === shown.condition;
    square.tabIndex = square.dataset.opens === shown.condition ? 0 : -1;
  }
}

function revealPanel() {
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.6) panel.scrollIntoView();
}

// Back undoes each choice, but not each step of the arrow keys.
function choose(changes, method = "pushState") {
  show({ ...shown, ...changes });
  const address = `#${new URLSearchParams(shown).toString().replaceAll("%2F", "/").replaceAll("%40", "@")}`;
  if (address !== location.hash) history[method](null, "", address);
}

// What the address leaves out, or gets wrong, is as the page opens. A link to a section changes nothing.
function followAddress() {
  if (location.hash && !location.hash.includes("=")) return;
  const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const exists = {
    condition: (name) => fragments.has(`condition ${name}`),
    metric: (name) => fragments.has(`heat ${name} score`),
    view: (name) => fragments.has(`heat ${firstView.metric} ${name}`),
  };
  const unknown = Object.keys(exists).filter((key) => key in asked && !exists[key](asked[key]));
  const pick = (key) => (key in asked && !unknown.includes(key) ? asked[key] : firstView[key]);
  show(Object.fromEntries(Object.keys(exists).map((key) => [key, pick(key)])));
  const notice = document.getElementById("unknown");
  notice.textContent = unknown.map((key) => `This run has no ${key} "${asked[key]}".`).join(" ");
  if (unknown.length) notice.scrollIntoView();
  else if (asked.condition) revealPanel();
}

function open(condition) {
  choose({ condition });
  document.getElementById("unknown").textContent = "";
  revealPanel();
}

addEventListener("hashchange", followAddress);
document.addEventListener("open-condition", ({ detail }) => open(detail));
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-opens]");
  if (button) open(button.dataset.opens);
});
document.addEventListener("change", ({ target }) => {
  if (target.dataset.sets) choose({ [target.dataset.sets]: target.value });
});

heat.addEventListener("keydown", (event) => {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const rows = [...heat.querySelectorAll("tbody tr")].map((row) => [...row.querySelectorAll("button")]);
  const row = rows.findIndex((squares) => squares.includes(event.target));
  if (!move || row < 0 || event.altKey || event.metaKey) return; // with those, an arrow is Back
  event.preventDefault();
  const squares = rows[row + move[0]] ?? [];
  const next = squares[Math.min(rows[row].indexOf(event.target) + move[1], squares.length - 1)];
  if (next) {
    choose({ condition: next.dataset.opens }, location.hash.includes("=") ? "replaceState" : "pushState");
    next.focus();
  }
});

fillPictures(document);
show(firstView);
followAddress();
