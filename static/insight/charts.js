// Draws each chart from the table beside it, so that the two cannot disagree.
"use strict";

const look = getComputedStyle(document.documentElement);
const colours = ["--busy", "--warn", "--bad"].map((name) => look.getPropertyValue(name));
Chart.defaults.color = look.getPropertyValue("--calm");
Chart.defaults.borderColor = "rgba(128, 128, 128, 0.2)";

// Chart.js gives an axis half of the chart at most, and cuts off a longer label. So a long name
// loses its middle here, since names mostly differ at their ends. The tooltip has the whole name.
function fittedLabel(index) {
  const name = [...this.getLabelForValue(index)];
  this.ctx.font = Chart.helpers.toFont(Chart.defaults.font).string;
  let label = name.join("");
  for (let kept = name.length - 2; kept > 6 && this.ctx.measureText(label).width > this.chart.width / 2 - 20; kept--) {
    const start = Math.floor(kept / 3);
    label = [...name.slice(0, start), "…", ...name.slice(start - kept)].join("");
  }
  return label;
}

for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
  const [head, ...all] = canvas.closest("section").querySelector("table").rows;
  const kind = canvas.dataset.chart;
  const rows = kind === "ranking" ? all.slice(0, 12) : all;
  const value = (cell) => (cell.dataset.value ? Number(cell.dataset.value) : null);
  const datasets = canvas.dataset.columns.split(",").map((column, index) => ({
    label: head.cells[column].textContent,
    data: rows.map((row) => value(row.cells[column])),
    borderColor: colours[index],
    backgroundColor: colours[index],
    borderDash: [[], [6, 3], [2, 3]][index],
    borderWidth: kind === "line" ? 2 : 0,
    pointRadius: 2,
    maxBarThickness: 36,
  }));
  new Chart(canvas, {
    type: kind === "line" ? "line" : "bar",
    data: { labels: rows.map((row) => row.cells[0].textContent), datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: kind === "ranking" ? "y" : "x",
      scales:
        kind === "ranking"
          ? { x: { beginAtZero: true }, y: { ticks: { autoSkip: false, callback: fittedLabel } } }
          : { x: { ticks: { callback: fittedLabel } }, y: { beginAtZero: true } },
      plugins: { legend: { labels: { boxWidth: 28, boxHeight: kind === "line" ? 0 : 10 } } },
    },
  });
}
