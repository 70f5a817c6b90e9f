// Swaps in the heat map, the curves and the condition that the reader chooses.

const fragments = new Map(data.fragments);
const pictures = JSON.parse(document.getElementById("pictures").textContent);
const [heat, panel, curves] = ["heat", "condition", "curves"].map((id) => document.getElementById(id));
const chosen = (name) => document.querySelector(`[name=${name}]:checked`)?.value ?? 0;
let current;

function fill(slot, key) {
  slot.innerHTML = fragments.get(`${slot.id} ${key}`); // escaped when the page was written
  for (const image of slot.querySelectorAll("[data-picture]")) {
    image.src = pictures[image.dataset.picture];
  }
}

// The heat map is one tab stop; arrow keys move inside it.
function markCurrent() {
  for (const square of heat.querySelectorAll("button")) {
    square.setAttribute("aria-pressed", square.dataset.opens === current);
    square.tabIndex = square.dataset.opens === current ? 0 : -1;
  }
}

function show(condition) {
  current = condition;
  fill(panel, condition);
  panel.scrollTop = 0;
  markCurrent();
}

function reveal(condition) {
  show(condition);
  history.replaceState(null, "", `#condition=${encodeURIComponent(condition)}`);
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.6) panel.scrollIntoView();
}

document.addEventListener("open-condition", ({ detail }) => reveal(detail));
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-opens]");
  if (button) reveal(button.dataset.opens);
});

document.addEventListener("change", ({ target: { name } }) => {
  if (name.startsWith("heat")) {
    fill(heat, `${chosen("heat-metric")} ${chosen("heat-view")}`);
    markCurrent();
  } else if (name.startsWith("curves")) {
    curves.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
    fill(curves, chosen(name));
    drawCharts();
  }
});

heat.addEventListener("keydown", (event) => {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const rows = [...heat.querySelectorAll("tbody tr")].map((row) => [...row.querySelectorAll("button")]);
  const row = rows.findIndex((squares) => squares.includes(event.target));
  if (!move || row < 0) return;
  event.preventDefault();
  const squares = rows[row + move[0]] ?? [];
  const next = squares[Math.min(rows[row].indexOf(event.target) + move[1], squares.length - 1)];
  if (next) {
    show(next.dataset.opens);
    next.focus();
  }
});

const linked = new URLSearchParams(location.hash.slice(1)).get("condition");
if (fragments.has(`condition ${linked}`)) reveal(linked);
else show(panel.dataset.first);
