// Draws each chart from the table beside it, so that the two cannot disagree.
"use strict";

const look = getComputedStyle(document.documentElement);
const colours = ["--busy", "--warn", "--bad"].map((name) => look.getPropertyValue(name));
Chart.defaults.color = look.getPropertyValue("--calm");
Chart.defaults.borderColor = "rgba(128, 128, 128, 0.2)";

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
    data: { labels: rows.map((row) => row.cells[0].textContent.replace(/^(.{14}).{4,}(.{26})$/, "$1…$2")), datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: kind === "ranking" ? "y" : "x",
      scales:
        kind === "ranking"
          ? { x: { beginAtZero: true }, y: { ticks: { autoSkip: false } } }
          : { y: { beginAtZero: true } },
      plugins: { legend: { labels: { boxWidth: 28, boxHeight: kind === "line" ? 0 : 10 } } },
    },
  });
}
