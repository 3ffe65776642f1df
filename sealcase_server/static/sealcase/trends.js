// Draw each element with data-trend as one metric's daily values against its target. A day without data breaks the
// line, a day with a small sample is a hollow point, and a click opens the day's rows.
const DAY = 86400000;

function series(trend) {
  const points = [];
  trend.points.forEach((point, index) => {
    if (index && Date.parse(point.day) - Date.parse(trend.points[index - 1].day) > DAY) {
      points.push({ day: point.day, value: null, text: "" });
    }
    points.push(point);
  });
  return points;
}

// The scale fits the data, but never shows less than 20 points, so that noise looks like noise.
function scale(trend) {
  const values = [trend.target, ...trend.points.map((point) => point.value)];
  const high = Math.min(Math.ceil(Math.max(...values, Math.min(...values) + 0.2) * 10 - 1e-9) / 10, 1);
  return [Math.max(Math.floor(Math.min(...values, high - 0.2) * 10 + 1e-9) / 10, 0), high];
}

async function draw(element) {
  const trend = JSON.parse(element.dataset.trend);
  const style = getComputedStyle(element);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const isCompact = Boolean(element.closest(".standing"));
  const ink = colour(element.closest(".off") ? "bad" : "accent");
  const points = series(trend);
  const [from, to] = [trend.from, trend.to].map(Date.parse);
  const [low, high] = scale(trend);
  const margin = Math.max((to - from) * 0.03, DAY / 4);
  const pad = (high - low) * 0.12;
  const axis = { fixedrange: true, zeroline: false, visible: !isCompact, gridcolor: colour("line") };
  const target = { color: colour("muted"), width: 1, dash: "dot" };
  const layout = {
    margin: isCompact ? { l: 0, r: 0, t: 0, b: 0 } : { l: 36, r: 14, t: 2, b: 20 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: style.fontFamily, size: 11, color: colour("muted") },
    hovermode: "closest",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    shapes: [{ type: "line", layer: "below", xref: "paper", x0: 0, x1: 1, y0: trend.target, y1: trend.target, line: target }],
    xaxis: {
      ...axis,
      type: "date",
      range: [from - margin, to + margin].map((time) => new Date(time).toISOString()),
      showgrid: false,
      tickvals: [trend.from, trend.to],
      tickformat: "%b %-d",
    },
    yaxis: { ...axis, range: [low - pad, high + pad], tickvals: [low, high], tickformat: ".0%" },
  };
  const trace = {
    x: points.map((point) => point.day),
    y: points.map((point) => point.value),
    text: points.map((point) => `${point.day}: ${point.text}`),
    line: { color: ink, width: 1.5 },
    marker: {
      color: points.map((point) => (point.small ? colour("card") : ink)),
      line: { color: ink, width: 1.2 },
      size: points.length > 40 ? 2 : points.length > 10 ? 3.5 : 6,
    },
    mode: "lines+markers",
    hoverinfo: "text",
  };
  await Plotly.newPlot(element, [trace], layout, { displayModeBar: false, responsive: true });
  element.on("plotly_click", ({ points: [point] }) => {
    const address = new URL(trend.url, location);
    for (const end of ["from", "to"]) address.searchParams.set(end, point.x);
    location.assign(address);
  });
}

// A board of many teams draws only what is near the screen.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    draw(target);
  }
}, { rootMargin: "1000px" });
const drawAll = () => document.querySelectorAll("[data-trend]").forEach((element) => watcher.observe(element));
drawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
