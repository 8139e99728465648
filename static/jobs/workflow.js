// A workflow's page: zooming and panning its graph, choosing a job, and the arrow keys.
"use strict";

const workflow = document.getElementById("workflow");
const graphView = () => document.getElementById("graph");
const nodeOf = (job) => document.getElementById(`node-${job}`);
const READABLE = 0.65; // the smallest zoom at which a graph is fitted without being asked
let zoom = 1;

// The zoom is set outside the live part, so a redrawn graph has it from the start.
function zoomTo(wanted) {
  const view = graphView();
  const next = Math.min(Math.max(wanted, Math.min(0.2, zoomToFit())), 2);
  const middle = [view.scrollLeft + view.clientWidth / 2, view.scrollTop + view.clientHeight / 2];
  const [x, y] = middle.map((each) => (each * next) / zoom);
  workflow.style.setProperty("--zoom", (zoom = next));
  view.scrollTo({ left: x - view.clientWidth / 2, top: y - view.clientHeight / 2, behavior: "instant" });
}

function zoomToFit() {
  const view = graphView();
  const [width, height] = ["width", "height"].map((name) => view.firstElementChild.getAttribute(name));
  const room = parseFloat(getComputedStyle(view).maxHeight);
  return Math.min(1, (view.offsetWidth - 10) / width, (room - 10) / height);
}

function bringIntoView(node) {
  const [view, its] = [graphView(), node].map((each) => each.getBoundingClientRect());
  const isAcross = its.left >= view.left && Math.min(its.right, its.left + 200) <= view.right;
  if (isAcross && its.top >= view.top && its.bottom <= view.bottom) return;
  const left = its.left - view.left - (view.width - Math.min(its.width, view.width)) / 2;
  graphView().scrollBy({ left, top: its.top - view.top - view.height / 2, behavior: "instant" });
}

function markChosen() {
  workflow.querySelector(".node[aria-current]")?.removeAttribute("aria-current");
  nodeOf(workflow.dataset.chosen)?.setAttribute("aria-current", "true");
  for (const edge of workflow.querySelectorAll(".edge")) {
    edge.classList.toggle("of-chosen", edge.dataset.ends.includes(workflow.dataset.chosen));
  }
}

async function choose(job, byKeyboard) {
  const address = new URL(location);
  address.searchParams.set("chosen", (workflow.dataset.chosen = job));
  history.replaceState(null, "", address);
  markChosen();
  if (nodeOf(job)) bringIntoView(nodeOf(job));
  htmx.trigger("#live_chosen", "htmx:abort");
  await htmx.ajax("get", address.pathname + address.search, { source: "#chosen", target: "#live_chosen", swap: "outerHTML" });
  const panel = document.getElementById("chosen");
  panel.scrollIntoView({ block: "nearest" });
  if (byKeyboard) panel.focus({ preventScroll: true });
}

// A graph or a grid is one stop for Tab, however many links it has.
const stops = new Map();
function setTabStops() {
  for (const region of document.querySelectorAll("[data-arrows]")) {
    const links = [...region.querySelectorAll("a")];
    const wanted = stops.get(region.id) ?? nodeOf(workflow.dataset.chosen)?.getAttribute("href");
    const stop = links.find((link) => link.getAttribute("href") === wanted) ?? links[0];
    for (const link of links) link.setAttribute("tabindex", link === stop ? 0 : -1);
  }
}

function nearest(from, links, [across, down]) {
  const start = from.getBoundingClientRect();
  let [best, least] = [null, Infinity];
  for (const link of links) {
    const { left, top, width } = link.getBoundingClientRect();
    if (!width) continue; // its row is filtered out
    const [x, y] = [left - start.left, top - start.top];
    const ahead = x * across + y * down;
    const distance = ahead + 3 * Math.abs(across ? y : x);
    if (ahead > 8 * zoom && distance < least) [best, least] = [link, distance];
  }
  return best;
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const region = target.closest("[data-arrows]");
  if (region && ARROWS[key] && !event.altKey) {
    event.preventDefault();
    const next = nearest(target, region.querySelectorAll("a"), ARROWS[key]);
    if (!next) return;
    stops.set(region.id, next.getAttribute("href"));
    target.setAttribute("tabindex", -1);
    next.setAttribute("tabindex", 0);
    next.focus();
  } else if (key === "Escape" && target.closest("#chosen") && !target.closest(".action-menu")) {
    nodeOf(workflow.dataset.chosen)?.focus();
  }
});

let dragged = 0; // pixels, since the pointer went down
workflow.addEventListener("pointerdown", () => (dragged = 0));
workflow.addEventListener("dragstart", (event) => event.target.closest?.("#graph") && event.preventDefault());
workflow.addEventListener("pointermove", ({ target, buttons, pointerType, movementX, movementY }) => {
  if (buttons !== 1 || pointerType !== "mouse" || !target.closest("#graph")) return;
  dragged += Math.abs(movementX) + Math.abs(movementY);
  graphView().scrollBy({ left: -movementX, top: -movementY, behavior: "instant" });
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("[data-job]");
  if (target.dataset.zoom) zoomTo({ in: zoom * 1.25, out: zoom / 1.25, fit: zoomToFit() }[target.dataset.zoom]);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const byKeyboard = event.detail === 0;
  if (byKeyboard || dragged < 6 || !link.closest("#graph")) choose(link.dataset.job, byKeyboard);
});

document.getElementById("find-job")?.addEventListener("change", ({ target }) => {
  const typed = target.value.trim().toLowerCase();
  const nodes = [...workflow.querySelectorAll("[data-name]")];
  const named = (test) => nodes.find((node) => test(node.dataset.name.toLowerCase()));
  const node = named((name) => name === typed) ?? named((name) => name.includes(typed));
  target.setCustomValidity(node || !typed ? "" : "No job in this graph has that in its name.");
  if (!target.reportValidity() || !typed) return;
  if (zoom < READABLE) zoomTo(1);
  choose(node.dataset.job, false);
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id === "live_chosen") return;
  markChosen();
  setTabStops();
});

markChosen();
setTabStops();
if (graphView()) {
  if (zoomToFit() >= READABLE) zoomTo(zoomToFit());
  // With no job chosen, a graph that does not fit opens where the trouble or the work is.
  const isAsked = new URL(location).searchParams.has("chosen") || !nodeOf(workflow.dataset.chosen)?.matches(".box");
  const first = (states) => workflow.querySelector(`.node:not(.box):is(${states})`);
  const node = (!isAsked && (first(".state-failed, .state-timed_out, .state-lost") ?? first(".state-running"))) || nodeOf(workflow.dataset.chosen);
  if (node) bringIntoView(node);
}
