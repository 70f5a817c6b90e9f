// Draws every `.chart` with plotly.js. Colours of text and lines come from the style sheet.

const unpack = (id) => {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
};
const data = JSON.parse(await unpack("data"));

// Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ as well.
const COLOURS = ["#2a86c8", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8f7ae5"];
const MARKERS = { circle: "●", square: "■", diamond: "◆", "triangle-up": "▲", "triangle-down": "▼" };
const GREY = "#8a8f98";
const DASHES = ["dot", "longdash"];

// plotly reads a subset of HTML in every label.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const short = (value) => (value === null ? "n/a" : String(Number(value.toPrecision(4))));

// A name keeps its look in all the charts that share a legend.
function looksOf(charts) {
  const looks = new Map();
  let count = 0;
  for (const { name, style } of charts.flatMap((chart) => chart.series)) {
    if (looks.has(name)) continue;
    const symbol = Object.keys(MARKERS)[count % Object.keys(MARKERS).length];
    if (style === "reference") looks.set(name, { colour: GREY, symbol: "circle-open", key: "○" });
    else {
      const key = style === "curve" ? "━" : MARKERS[symbol];
      looks.set(name, { colour: COLOURS[count++ % COLOURS.length], symbol, key });
    }
  }
  return looks;
}

// One closed shape for each run of points that have an interval.
function bands({ x, low, high }, colour) {
  const runs = [[]];
  low.forEach((value, index) => {
    if (value === null || high[index] === null) runs.push([]);
    else runs.at(-1).push(index);
  });
  return runs.filter((run) => run.length > 1).map((run) => ({
    x: [...run, ...run.toReversed()].map((index) => x[index]),
    y: [...run.map((index) => low[index]), ...run.toReversed().map((index) => high[index])],
    mode: "none",
    fill: "toself",
    fillcolor: `${colour}2e`,
    hoverinfo: "skip",
  }));
}

function trace(series, { colour, symbol }, barred) {
  const { name, x, y, low, high, style, labels, opens } = series;
  const reach = (ends) => ends.map((end, index) => (end === null ? 0 : Math.abs(end - y[index])));
  return {
    x,
    y,
    mode: { points: "markers", curve: "lines" }[style] ?? "lines+markers",
    line: { color: colour, width: style === "reference" ? 1 : 2 },
    marker: { color: colour, symbol, size: x.length > 100 ? 4 : 7, opacity: x.length > 100 ? 0.6 : 1 },
    error_y: barred && low.length ? { array: reach(high), arrayminus: reach(low), color: `${colour}80`, thickness: 1, width: 2 } : {},
    hoverinfo: "text",
    hovertext: x.map((_, index) => plain(labels[index] ?? `${name}: ${short(x[index])}, ${short(y[index])}`)),
    customdata: opens,
  };
}

function layout(chart, element) {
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
    width: element.clientWidth,
    height: element.clientHeight,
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

function drawLegend(legend, looks, charts) {
  const entries = new Map([...looks].map(([name, { colour, key }]) => [name, [key, colour]]));
  for (const { rules } of charts) {
    rules.forEach(({ name }, index) => entries.set(name, [index % 2 ? "— —" : "····", GREY]));
  }
  legend.replaceChildren(...[...entries].map(([name, [key, colour]]) => {
    const [entry, mark] = [document.createElement("span"), document.createElement("i")];
    [mark.textContent, mark.style.color] = [key, colour];
    entry.append(mark, name);
    return entry;
  }));
}

async function draw(element, chart, looks) {
  const coloured = chart.series.map((series) => [series, looks.get(series.name)]);
  // More than three bands hide one another.
  const crowded = chart.series.filter(({ low }) => low.length).length > 3;
  const barred = ({ style, x }) => crowded || style === "points" || x.length === 1;
  const areas = coloured.filter(([series]) => !barred(series));
  const traces = [
    ...areas.flatMap(([series, { colour }]) => bands(series, colour)),
    // The first series is drawn last, on top.
    ...coloured.toReversed().map(([series, look]) => trace(series, look, barred(series))),
  ];
  const shape = layout(chart, element);
  await Plotly.newPlot(element, traces, shape, { displayModeBar: false });
  // A chart then scales with its box, as it must on paper, where nothing is drawn again.
  for (const svg of element.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${shape.width} ${shape.height}`);
  }
  element.on("plotly_click", ({ points: [{ customdata: detail }] }) => {
    if (detail) document.dispatchEvent(new CustomEvent("open-condition", { detail }));
  });
}

let library;
async function drawCharts() {
  for (const group of document.querySelectorAll(".charts")) {
    await (library ??= unpack("chart-library").then((text) => {
      document.head.append(Object.assign(document.createElement("script"), { text }));
    }));
    const elements = [...group.querySelectorAll(".chart")];
    const charts = elements.map((element) => data.charts[element.dataset.chart]);
    const looks = looksOf(charts);
    drawLegend(group.querySelector(".legend"), looks, charts);
    for (const [index, element] of elements.entries()) {
      if (!element.isConnected || element.layout?.width === element.clientWidth) continue;
      await draw(element, charts[index], looks);
      await new Promise(setTimeout); // lets clicks through between charts
    }
  }
}

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(drawCharts, 200);
});
