// The flame graph and the sortable table of a profile's page. Names reach the page only as text nodes.
"use strict";

/**
 * @typedef {{name: string, title: string, isBytes: boolean}} Metric
 * @typedef {{name: string, place: string, amounts: number[], margins: number[], size: number,
 *            lifetime: number, mostlyUnfreed: boolean, crossThread: number}} Spot
 * @typedef {{name: string, amount: number, parent: Frame | null, children: Map<number, Frame>}} Frame
 * @typedef {{title: string, key: (spot: Spot) => number | string, text: (spot: Spot) => string}} Column
 */

const ROW_HEIGHT = 19;
const NARROWEST_SHARE = 0.001;

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @type {{chosen: number, names: string[], metrics: Metric[], spots: Spot[],
 *         stacks: {functions: number[], amounts: number[]}[]}}
 */
const data = JSON.parse(byId("data").textContent || "");

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return (unit === 0 ? value.toFixed(0) : value.toPrecision(3)) + units[unit];
}

/**
 * @param {number} value
 * @param {boolean} isBytes
 */
function formatAmount(value, isBytes) {
  return isBytes
    ? scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"])
    : scaled(value, 1000, ["", "k", "M", "G", "T"]);
}

/** @returns {Frame} */
function buildTree() {
  /** @type {Frame} */
  const top = { name: "all", amount: 0, parent: null, children: new Map() };
  const upwards = byId("direction").value === "callers";
  for (const stack of data.stacks) {
    const amount = stack.amounts[Number(byId("metric").value)];
    if (amount <= 0) continue;
    top.amount += amount;
    let frame = top;
    for (const name of upwards ? [...stack.functions].reverse() : stack.functions) {
      const child = frame.children.get(name) || {
        name: data.names[name], amount: 0, parent: frame, children: new Map(),
      };
      frame.children.set(name, child);
      child.amount += amount;
      frame = child;
    }
  }
  return top;
}

/** @param {Frame} frame */
function matches(frame) {
  const wanted = byId("search").value.toLowerCase();
  return wanted !== "" && frame.parent !== null && frame.name.toLowerCase().includes(wanted);
}

/**
 * @param {Frame} frame
 * @returns {number}
 */
function matchedAmount(frame) {
  if (matches(frame)) return frame.amount;
  return [...frame.children.values()].reduce((sum, child) => sum + matchedAmount(child), 0);
}

/**
 * @param {Frame} top
 * @param {Frame} focus
 */
function drawFlames(top, focus) {
  const metric = data.metrics[Number(byId("metric").value)];
  /** @param {number} amount */
  const describe = (amount) =>
    `${formatAmount(amount, metric.isBytes)} ${metric.name}, ${(100 * amount / (top.amount || 1)).toFixed(1)}%`;
  const boxes = document.createDocumentFragment();
  let rows = 0;

  /** @type {(frame: Frame, row: number, left: number, width: number) => void} */
  const addBox = (frame, row, left, width) => {
    const box = boxes.appendChild(document.createElement("div"));
    const hue = [...frame.name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 45, 0);
    box.textContent = frame.name;
    box.title = `${frame.name}: ${describe(frame.amount)}`;
    box.style.cssText = `top:${row * ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;` +
      `background:${matches(frame) ? "#d8a7ff" : `hsl(${hue + 8},88%,74%)`}`;
    box.onclick = () => drawFlames(top, frame);
    box.onmouseenter = () => { byId("detail").textContent = box.title; };
    rows = Math.max(rows, row + 1);
  };
  /** @type {(frame: Frame, row: number, left: number) => void} */
  const addSubtree = (frame, row, left) => {
    addBox(frame, row, left, frame.amount / focus.amount || 1);
    for (const child of [...frame.children.values()].sort((a, b) => b.amount - a.amount)) {
      if (child.amount / focus.amount >= NARROWEST_SHARE) addSubtree(child, row + 1, left);
      left += child.amount / focus.amount;
    }
  };

  const ancestors = [];
  for (let frame = focus.parent; frame !== null; frame = frame.parent) ancestors.unshift(frame);
  ancestors.forEach((frame, row) => addBox(frame, row, 0, 1));
  addSubtree(focus, ancestors.length, 0);
  byId("flame").replaceChildren(boxes);
  byId("flame").style.height = `${rows * ROW_HEIGHT}px`;
  byId("matched").textContent = byId("search").value ? `Matched: ${describe(matchedAmount(top))}` : "";
  byId("search").oninput = () => drawFlames(top, focus);
}

/** @type {Column[]} */
const columns = [
  { title: "site", key: (spot) => spot.name, text: (spot) => `${spot.name} ${spot.place}` },
  ...data.metrics.map((metric, index) => /** @type {Column} */ ({
    title: metric.name,
    key: (spot) => spot.amounts[index],
    text: (spot) => formatAmount(spot.amounts[index], metric.isBytes) +
      (spot.margins[index] > 0 ? ` ±${formatAmount(spot.margins[index], metric.isBytes)}` : ""),
  })),
  { title: "size", key: (spot) => spot.size, text: (spot) => formatAmount(spot.size, true) },
  {
    title: "lifetime",
    key: (spot) => spot.lifetime,
    text: (spot) => spot.lifetime > 0
      ? (spot.mostlyUnfreed ? "> " : "") + scaled(spot.lifetime * 1e9, 1000, [" ns", " µs", " ms", " s"])
      : spot.mostlyUnfreed ? "unfreed" : "-",
  },
  { title: "cross-thread frees", key: (spot) => spot.crossThread, text: (spot) => formatAmount(spot.crossThread, false) },
];

/**
 * @param {Column} order
 * @param {boolean} descending
 */
function drawTable(order, descending) {
  const table = /** @type {HTMLTableElement} */ (document.getElementById("spots"));
  table.replaceChildren();
  const heading = table.insertRow();
  for (const column of columns) {
    const cell = heading.appendChild(document.createElement("th"));
    const button = cell.appendChild(document.createElement("button"));
    cell.className = column === columns[0] ? "" : "number";
    button.textContent = column.title + (column !== order ? "" : descending ? " ▼" : " ▲");
    button.onclick = () => drawTable(column, column !== order || !descending);
  }
  const sign = descending ? -1 : 1;
  data.spots.sort((a, b) => sign * (Number(order.key(a) > order.key(b)) - Number(order.key(a) < order.key(b))));
  for (const spot of data.spots) {
    const row = table.insertRow();
    for (const column of columns) {
      const cell = row.insertCell();
      cell.textContent = column.text(spot);
      cell.className = column === columns[0] ? "" : "number";
    }
  }
}

function showAll() {
  const top = buildTree();
  drawFlames(top, top);
}

data.metrics.forEach((metric, index) => {
  byId("metric").append(new Option(metric.title, String(index), false, index === data.chosen));
});
byId("metric").onchange = byId("direction").onchange = byId("reset").onclick = showAll;
showAll();
drawTable(columns[1 + data.chosen], true);
