// Keeps the flame graph and the table in step with the controls.
/* global byId, data, FlameGraph, SiteTable */

const siteTable = new SiteTable();
/** @type {FlameGraph} */
let flameGraph;

const chosenView = () => ({
  metric: Number(byId("metric").value),
  upwards: byId("direction").value === "callers",
  search: byId("search").value.trim().toLowerCase(),
});

function showView() {
  flameGraph = new FlameGraph(chosenView());
  byId("matched").textContent = flameGraph.searchResult;
  siteTable.search = flameGraph.view.search;
  siteTable.draw();
}

function showMetric() {
  siteTable.rankBy(Number(byId("metric").value));
  showView();
}

function showIfChanged() {
  if (JSON.stringify(chosenView()) !== JSON.stringify(flameGraph.view)) showMetric();
}

data.metrics.forEach((metric, index) => {
  byId("metric").append(new Option(metric.title, String(index), index === data.chosen, index === data.chosen));
});
byId("metric").onchange = showMetric;
byId("direction").onchange = byId("search").oninput = byId("reset").onclick = showView;
byId("more").onclick = () => siteTable.showMore();
// After Back, a browser fills in the controls as they were left, and tells nobody.
window.addEventListener("pageshow", () => {
  showIfChanged();
  setTimeout(showIfChanged);
});
showMetric();
