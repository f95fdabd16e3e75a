// The table of sites.
/* global addElement, byId, Callers, counted, formatAmount, formatChange, formatSeconds, isChange, marginOf,
   withCommas */
/* exported SiteTable */

// The columns are those of the question that the metric asks: who allocates, or who keeps.
const COLUMNS_OF_CALLS = ["allocations", "bytes", "temporary", "peak", "leaked", "size", "lifetime", "x-thread"];
const COLUMNS_OF_CENSUS = ["lost", "referenced", "pinned"];
const COLUMNS_OF_KEEPING = ["resident", ...COLUMNS_OF_CENSUS, "copied", "peak", "leaked", "size", "lifetime"];

/**
 * @typedef {{title: string, help: string, metric?: Metric, key: (row: Row) => number | string,
 *            text?: (row: Row) => string}} Column
 */

class SiteTable {
  /**
   * @param {Sites} sites
   * @param {(sort: string) => void} onSort
   * @param {number} most How many rows to show.
   */
  constructor(sites, onSort, most) {
    const { metric, view, stacks } = sites.selected;
    this.sites = sites;
    this.onSort = onSort;
    this.isDiff = stacks.outline.isDiff;
    this.most = most;
    const titles = COLUMNS_OF_CALLS.slice(0, 4).includes(metric.name) ? COLUMNS_OF_CALLS : COLUMNS_OF_KEEPING;
    const known = [...sites.selected.metrics.map((metric) => this.columnOf(metric)), ...this.otherColumns()];
    this.columns = ["site", ...titles].flatMap((title) => known.filter((column) => column.title === title));
    /** @param {string} title */
    const titled = (title) => this.columns.find((column) => column.title === title);
    const sorted = titled(view.sort.replace(/^-/, ""));
    this.order = sorted ?? /** @type {Column} */ (titled(metric.name));
    this.isReversed = sorted !== undefined && view.sort.startsWith("-");
    this.descending = this.isReversed === (this.order === this.columns[0]);
    this.rows = sites.rows.map((row) => ({ row, key: this.order.key(row) }))
      .sort((a, b) => (this.descending ? -1 : 1) * (Number(a.key > b.key) - Number(a.key < b.key))).map(({ row }) => row);
    this.draw();
  }

  /**
   * @param {Metric} metric
   * @returns {Column}
   */
  columnOf(metric) {
    /** @param {Row} row */
    const key = (row) => {
      const sum = this.sites.sumOf(row, metric, this.isDiff);
      if (sum === null) return -1;
      // What is within its error bar comes after all that is not.
      return Math.abs(sum.after - sum.before) * (!this.isDiff || isChange(sum.after - sum.before, sum.variance) ? 1 : 1e-18);
    };
    return { title: metric.name, help: this.sites.selected.titleOf(metric), metric, key };
  }

  /** @returns {Column[]} */
  otherColumns() {
    const latest = this.sites.latest.bind(this.sites);
    /** @type {(row: Row, sum: string, count: string) => number} */
    const mean = (row, sum, count) => latest(row, count) > 0 ? latest(row, sum) / latest(row, count) : 0;
    /** @param {Row} row */
    const isUnfreed = (row) => latest(row, "unfreed") > latest(row, "allocations") / 2;
    /** @param {Row} row */
    const lifetime = (row) => isUnfreed(row) ? mean(row, "liveSeconds", "timedLive")
      : latest(row, "timed") > 0 ? Math.exp(Math.min(mean(row, "logLifetime", "timed"), 50)) * 1e-9 : 0;
    /** @param {Row} row */
    const size = (row) => mean(row, "bytes", "allocations");
    return [
      { title: "site", help: "the place that allocated, and its leading callers", key: (row) => row.spot.title },
      { title: "size", help: "the mean size of its blocks", key: size, text: (row) => formatAmount(size(row), true) },
      {
        title: "lifetime",
        help: "the typical time until free, or the mean age where most were never freed",
        key: lifetime,
        text: (row) => lifetime(row) > 0 ? (isUnfreed(row) ? "> " : "") + formatSeconds(lifetime(row)) : isUnfreed(row) ? "unfreed" : "-",
      },
      { title: "x-thread", help: "blocks that another thread freed", key: (row) => latest(row, "foreign"), text: (row) => formatAmount(latest(row, "foreign"), false) },
    ];
  }

  /** @param {HTMLElement} line */
  fillHeading(line) {
    for (const column of this.columns) {
      const cell = addElement(line, "th"), button = addElement(cell, "button", column.title);
      if (column === this.order) cell.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
      button.title = column.help;
      button.onclick = () => {
        this.onSort((column === this.order && !this.isReversed ? "-" : "") + column.title);
        byId("spots").querySelectorAll("button")[this.columns.indexOf(column)].focus();
      };
    }
  }

  /**
   * @param {HTMLElement} cell
   * @param {Metric} metric
   * @param {Sum | null} sum
   */
  fillAmount(cell, { isBytes }, sum) {
    if (sum === null) return cell.append("-");
    const change = sum.after - sum.before, margin = marginOf(sum.variance);
    cell.append((this.isDiff ? formatChange : formatAmount)(change, isBytes));
    Object.assign(cell.dataset, { amount: change, margin });
    if (margin >= 0.5) addElement(cell, "small", ` ±${formatAmount(margin, isBytes)}`);
    if (this.isDiff) cell.className = !isChange(change, sum.variance) ? "unchanged" : change > 0 ? "grew" : "shrank";
  }

  /**
   * @param {HTMLElement} cell
   * @param {Row} row
   */
  fillSite(cell, row) {
    const { sites } = this, holder = this.columns.some(({ title }) => title === "referenced") ? sites.holderOf(row) : "";
    const callers = new Callers(sites.selected, row.members);
    addElement(cell, callers.site.isMatch ? "mark" : "span", row.spot.title);
    addElement(cell, "span", row.spot.place).className = "place";
    if (row.spot.isMapping)
      addElement(cell, "em", `${formatAmount(sites.latest(row, "bytes"), true)} in ${counted(Math.round(sites.latest(row, "allocations")), "call")} of mmap`);
    if (holder !== "") addElement(cell, "em", `held by ${holder}`);
    callers.writeTo(addElement(cell, "small"));
  }

  /**
   * @param {HTMLElement} part
   * @param {(cell: HTMLElement, column: Column) => void} fill
   */
  addLine(part, fill) {
    const line = addElement(part, "tr");
    for (const column of this.columns) {
      const cell = addElement(line, "td");
      cell.dataset.title = column.title;
      fill(cell, column);
    }
    return line;
  }

  /**
   * @param {HTMLElement} part
   * @param {string} words
   * @param {Row[]} rows
   */
  addTotal(part, words, rows) {
    this.addLine(part, (cell, { title, metric }) => {
      if (metric === undefined) return cell.append(title === "site" ? words : "");
      const total = { after: 0, before: 0, variance: 0 };
      for (const row of rows) {
        const sum = this.sites.sumOf(row, metric, false);
        if (sum === null) continue;
        total.after += sum.after;
        total.before += sum.before;
        total.variance += sum.variance;
      }
      this.fillAmount(cell, metric, total);
    });
  }

  draw() {
    const table = byId("spots");
    table.replaceChildren();
    table.style.setProperty("--figures", String(this.columns.length - 1));
    this.fillHeading(addElement(addElement(table, "thead"), "tr"));
    const body = addElement(table, "tbody"), foot = addElement(table, "tfoot");
    const shown = this.rows.filter((row, place) => place < this.most || row.spot.isInVerdict);
    const others = this.rows.slice(this.most).filter((row) => !row.spot.isInVerdict);
    for (const row of shown) {
      this.addLine(body, (cell, { title, metric, text }) => {
        if (metric === undefined) return text ? cell.append(text(row)) : this.fillSite(cell, row);
        this.fillAmount(cell, metric, this.sites.sumOf(row, metric));
        if (COLUMNS_OF_CENSUS.includes(title) && !this.sites.wasExamined(row)) Object.assign(cell, { textContent: "?", title: "not examined" });
      }).className = row.spot.isInVerdict ? "marked" : "";
    }
    if (others.length > 0) this.addTotal(body, counted(others.length, "other site"), others);
    this.addTotal(foot, "total", this.rows);
    byId("listed").textContent = `Showing ${withCommas(shown.length)} of ${counted(this.rows.length, "site")}.`;
    byId("more").hidden = others.length === 0;
    byId("more").onclick = () => {
      this.most *= 4;
      this.draw();
    };
  }
}
