// The table of sites.
/* global byId, data, formatAmount, formatChange, formatSeconds, isChange */
/* exported SiteTable */

/**
 * A cell is its text, a quieter line under that, and a class.
 * @typedef {{title: string, key: (spot: Spot) => number | string, cell: (spot: Spot) => string[]}} Column
 */

/**
 * @param {Metric} metric
 * @param {number} index
 * @returns {Column}
 */
function columnOf(metric, index) {
  /** @param {Spot} spot */
  const change = (spot) => spot.amounts[index] - (spot.before ? spot.before[index] : 0);
  return {
    title: metric.name,
    // What is within its error bar comes after all that is not.
    key: (spot) => Math.abs(change(spot)) * (!data.isDiff || isChange(change(spot), spot.margins[index]) ? 1 : 1e-18),
    cell: (spot) => {
      const margin = spot.margins[index] > 0 ? `±${formatAmount(spot.margins[index], metric.isBytes)}` : "";
      if (!spot.before) return [formatAmount(spot.amounts[index], metric.isBytes), margin];
      const kind = !isChange(change(spot), spot.margins[index]) ? "unchanged" : change(spot) > 0 ? "grew" : "shrank";
      return [formatChange(change(spot), metric.isBytes), margin, kind];
    },
  };
}

/** @type {Column[]} */
const COLUMNS = [
  {
    title: "site",
    key: (spot) => spot.name,
    cell: (spot) => [spot.name, [spot.place, spot.callers].filter((text) => text !== "").join(" < ")],
  },
  ...data.metrics.map(columnOf),
  { title: "size", key: (spot) => spot.size, cell: (spot) => [formatAmount(spot.size, true)] },
  {
    title: "lifetime",
    key: (spot) => spot.lifetime,
    cell: (spot) => [spot.lifetime > 0
      ? (spot.mostlyUnfreed ? "> " : "") + formatSeconds(spot.lifetime)
      : spot.mostlyUnfreed ? "unfreed" : "-"],
  },
  { title: "x-thread", key: (spot) => spot.crossThread, cell: (spot) => [formatAmount(spot.crossThread, false)] },
];

class SiteTable {
  constructor() {
    this.order = COLUMNS[1];
    this.descending = true;
    this.search = "";
    this.rows = data.rows;
  }

  /** @param {number} metric */
  rankBy(metric) {
    this.order = COLUMNS[1 + metric];
    this.descending = true;
  }

  /** @param {Column} column */
  sortBy(column) {
    this.descending = column === this.order ? !this.descending : column !== COLUMNS[0];
    this.order = column;
    this.draw();
    byId("spots").querySelectorAll("button")[COLUMNS.indexOf(column)].focus();
  }

  showMore() {
    this.rows *= 4;
    this.draw();
  }

  /** @param {HTMLTableRowElement} row */
  fillHeading(row) {
    for (const column of COLUMNS) {
      const cell = row.appendChild(document.createElement("th"));
      const button = cell.appendChild(document.createElement("button"));
      if (column === this.order) cell.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
      button.textContent = column.title;
      button.onclick = () => this.sortBy(column);
    }
  }

  draw() {
    const key = this.order.key;
    const spots = data.spots.filter((spot) =>
      [spot.name, spot.place, spot.callers].some((text) => text.toLowerCase().includes(this.search)));
    spots.sort((a, b) => (this.descending ? -1 : 1) * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
    const table = /** @type {HTMLTableElement} */ (document.getElementById("spots"));
    table.replaceChildren();
    this.fillHeading(table.insertRow());
    for (const spot of spots.slice(0, this.rows)) {
      const row = table.insertRow();
      for (const column of COLUMNS) {
        const [text, note = "", kind = ""] = column.cell(spot);
        const cell = row.insertCell();
        cell.textContent = text;
        cell.className = kind;
        cell.dataset.title = column.title;
        if (note !== "") cell.appendChild(document.createElement("small")).textContent = ` ${note}`;
      }
    }
    /** @param {number} count */
    const counted = (count) => count.toLocaleString("en");
    byId("listed").textContent = `Showing ${counted(Math.min(spots.length, this.rows))} of ` +
      (this.search === "" ? "" : `${counted(spots.length)} matches among `) + `${counted(data.spots.length)} sites.`;
    byId("more").hidden = spots.length <= this.rows;
  }
}
