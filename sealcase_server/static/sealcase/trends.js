// Draw each element with data-trend as one metric's daily values. A day without data breaks the line.
const DAY = 86400000;

function draw(element) {
  const trend = JSON.parse(element.dataset.trend);
  const style = getComputedStyle(element);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const x = [], y = [], text = [];
  trend.points.forEach((point, index) => {
    if (index && Date.parse(point.day) - Date.parse(trend.points[index - 1].day) > DAY) {
      x.push(point.day), y.push(null), text.push("");
    }
    x.push(point.day), y.push(point.value), text.push(`${point.day}<br>${point.text}`);
  });
  const line = { color: colour("accent"), width: 1.5 };
  const marker = { color: colour("accent"), size: x.length > 10 ? 4 : 7 };
  const [from, to] = [trend.from, trend.to].map(Date.parse);
  const margin = Math.max((to - from) * 0.03, DAY / 4);
  const axis = { fixedrange: true, zeroline: false, gridcolor: colour("line") };
  const layout = {
    margin: { l: 36, r: 14, t: 6, b: 20 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: style.fontFamily, size: 11, color: colour("muted") },
    hovermode: "closest",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    xaxis: {
      ...axis,
      type: "date",
      range: [from - margin, to + margin].map((time) => new Date(time).toISOString()),
      showgrid: false,
      tickvals: [trend.from, trend.to],
      tickformat: "%b %-d",
    },
    yaxis: { ...axis, range: [-0.08, 1.08], tickvals: [0, 0.5, 1], tickformat: ".0%" },
  };
  const trace = { x, y, text, line, marker, mode: "lines+markers", hoverinfo: "text" };
  Plotly.react(element, [trace], layout, { displayModeBar: false, responsive: true });
}

const drawAll = () => document.querySelectorAll("[data-trend]").forEach(draw);
drawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
