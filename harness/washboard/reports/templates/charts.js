// Draws every `.chart` with plotly.js. Colours of text and lines come from the style sheet.

const unpack = (id) => {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
};
const data = JSON.parse(await unpack("data"));

// Orange means worse and blue means better, so a series, which is neither, has other colours.
const COLOURS = ["#0f9d8a", "#9463e0", "#a39400", "#d9569f", "#5c9e31"];
const MARKERS = {
  circle: "●", square: "■", diamond: "◆", "triangle-up": "▲", cross: "✚", "triangle-down": "▼", star: "★",
};
const GREY = "#8a8f98";
const DASHES = ["dot", "longdash"];

// plotly reads a subset of HTML in every label.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const short = (value) => (value === null ? "n/a" : String(Number(value.toPrecision(4))));

// Beyond a few series, hues go once round the wheel, by turns dark and light.
function colourOf(index, count) {
  if (count <= COLOURS.length) return COLOURS[index];
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.fillStyle = `hsl(${(360 * index) / count} 70% ${index % 2 ? 60 : 38}%)`;
  return pen.fillStyle; // read back as #rrggbb
}

// A name keeps its look in all the charts that share a legend.
function looksOf(charts) {
  const styles = new Map(charts.flatMap((chart) => chart.series.map(({ name, style }) => [name, style])));
  const coloured = [...styles.keys()].filter((name) => styles.get(name) !== "reference");
  return new Map([...styles].map(([name, style]) => {
    if (style === "reference") return [name, { colour: GREY, symbol: "circle-open", key: "○" }];
    const index = coloured.indexOf(name);
    const symbol = Object.keys(MARKERS)[index % Object.keys(MARKERS).length];
    const key = style === "curve" ? "━" : MARKERS[symbol];
    return [name, { colour: colourOf(index, coloured.length), symbol, key }];
  }));
}

// One closed shape for each run of points that have an interval.
function bands({ name, x, low, high }, colour) {
  const runs = [[]];
  low.forEach((value, index) => {
    if (value === null || high[index] === null) runs.push([]);
    else runs.at(-1).push(index);
  });
  return runs.filter((run) => run.length > 1).map((run) => ({
    x: [...run, ...run.toReversed()].map((index) => x[index]),
    y: [...run.map((index) => low[index]), ...run.toReversed().map((index) => high[index])],
    legendgroup: name,
    mode: "none",
    fill: "toself",
    fillcolor: `${colour}2e`,
    hoverinfo: "skip",
  }));
}

function trace(series, { colour, symbol }, barred, scattered) {
  const { name, x, y, low, high, style, labels, opens } = series;
  const dense = x.length > 100;
  const joinedMode = style === "curve" ? "lines" : "lines+markers";
  const reach = (ends) => ends.map((end, index) => (end === null ? 0 : Math.abs(end - y[index])));
  return {
    x,
    y,
    legendgroup: name,
    mode: scattered ? "markers" : joinedMode,
    line: { color: colour, width: style === "reference" ? 1 : 2 },
    marker: { color: colour, symbol, size: dense ? 5 : 7, opacity: dense ? 0.6 : 1 },
    error_y: barred && low.length ? { array: reach(high), arrayminus: reach(low), color: `${colour}80`, thickness: 1, width: 2 } : {},
    hoverinfo: "text",
    hovertext: x.map((_, index) => plain(labels[index] ?? `${name}: ${short(x[index])}, ${short(y[index])}`)),
    customdata: opens,
  };
}

function layout(chart, element, [width, height]) {
  const axis = (title) => ({
    title: { text: plain(title), standoff: 6, font: { size: 11 } },
    fixedrange: true,
    zeroline: false,
    ticklabelstandoff: 3,
    automargin: true,
  });
  const ticks = chart.x_ticks.length
    ? { tickvals: chart.x_ticks.map(([x]) => x), ticktext: chart.x_ticks.map(([, text]) => plain(text)) }
    : chart.log_x && { tickformat: "~g", nticks: 8 };
  return {
    width,
    height,
    margin: { l: 42, r: 8, t: 4, b: 36 },
    font: { family: getComputedStyle(element).fontFamily, size: 11 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    dragmode: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "#23272e", bordercolor: "#23272e", font: { color: "#fff", size: 11 } },
    xaxis: { ...axis(chart.x_title), ...ticks, type: chart.log_x ? "log" : "linear", showgrid: false },
    yaxis: { ...axis(chart.y_title), ...(chart.y_range && { range: chart.y_range }), nticks: 7 },
    shapes: chart.rules.map(({ y }, index) => ({
      type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, layer: "below",
      line: { color: GREY, width: 1.5, dash: DASHES[index % DASHES.length] },
    })),
  };
}

// A click on a name in the legend fades the other series, and a second brings them back.
function spotlight(group, entry, name) {
  const on = entry.ariaPressed !== "true";
  for (const other of group.querySelectorAll(".legend button")) other.ariaPressed = on && other === entry;
  for (const element of group.querySelectorAll(".js-plotly-plot")) {
    Plotly.restyle(element, { opacity: element.data.map(({ legendgroup }) => (!on || legendgroup === name ? 1 : 0.08)) });
  }
}

function drawLegend(group, looks, charts) {
  const entries = new Map([...looks].map(([name, { colour, key }]) => [name, [key, colour]]));
  for (const { rules } of charts) {
    rules.forEach(({ name }, index) => entries.set(name, [index % 2 ? "— —" : "····", GREY]));
  }
  group.querySelector(".legend").replaceChildren(...[...entries].map(([name, [key, colour]]) => {
    const entry = document.createElement("button");
    const mark = document.createElement("i");
    mark.textContent = key;
    mark.style.color = colour;
    entry.append(mark, name);
    entry.addEventListener("click", () => spotlight(group, entry, name));
    return entry;
  }));
}

function draw(element, chart, looks, size) {
  const coloured = chart.series.map((series) => [series, looks.get(series.name)]);
  // More than three bands hide one another.
  const crowded = chart.series.filter(({ low }) => low.length).length > 3;
  // A reference for points alone is not joined up either.
  const joined = chart.series.some(({ style }) => style === "line" || style === "curve");
  const sharesX = ({ x }) => chart.series.some((other) => other.style === "points" && `${other.x}` === `${x}`);
  const scattered = (series) => series.style === "points" || (!joined && sharesX(series));
  const barred = (series) => crowded || scattered(series) || series.x.length === 1;
  const areas = coloured.filter(([series]) => !barred(series));
  const traces = [
    ...areas.flatMap(([series, { colour }]) => bands(series, colour)),
    // The first series is drawn last, on top.
    ...coloured.toReversed().map(([series, look]) => trace(series, look, barred(series), scattered(series))),
  ];
  Plotly.newPlot(element, traces, layout(chart, element, size), { displayModeBar: false });
  // The chart then scales with its box, whose exact size on paper is not known.
  for (const svg of element.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  element.on("plotly_click", ({ points: [{ customdata: detail }] }) => {
    if (detail) document.dispatchEvent(new CustomEvent("open-condition", { detail }));
  });
}

// Draws one chart at each step, if it does not have its size yet.
function* drawEach(sizeOf) {
  for (const group of document.querySelectorAll(".charts")) {
    const elements = [...group.querySelectorAll(".chart")];
    const charts = elements.map((element) => data.charts[element.dataset.chart]);
    const looks = looksOf(charts);
    drawLegend(group, looks, charts);
    for (const [index, element] of elements.entries()) {
      const size = sizeOf(element);
      if (element.isConnected && element.layout?.width !== size[0]) yield draw(element, charts[index], looks, size);
    }
  }
}

let printing = false;
const onScreen = (element) => [element.clientWidth, element.clientHeight];
// Shrunk from a screen's width, a chart's labels would be too small to read on paper.
function onPaper(element) {
  if (element.closest(".large")) return [335, 248];
  return element.closest(".small") ? [216, 160] : [689, 265];
}

let library;
async function drawCharts() {
  if (!document.querySelector(".charts")) return;
  library ??= unpack("chart-library").then((text) => {
    document.head.append(Object.assign(document.createElement("script"), { text }));
  });
  await library;
  for (const _ of drawEach((element) => (printing ? onPaper : onScreen)(element))) {
    await new Promise(setTimeout); // lets clicks through between charts
  }
}

addEventListener("beforeprint", () => {
  printing = true;
  if (window.Plotly) Array.from(drawEach(onPaper)); // all at once, since printing does not wait
});

let pending;
function drawSoon() {
  clearTimeout(pending);
  pending = setTimeout(drawCharts, 200);
}
addEventListener("resize", drawSoon);
addEventListener("afterprint", () => {
  printing = false;
  drawSoon();
});
