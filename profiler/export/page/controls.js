// Turns the controls into steps, and draws everything for the view that they lead to.
/* global byId, counted, FlameGraph, formatAmount, formatShare, Frame, loadStacks, Selected, Sites, SiteTable,
   SMALL_STACKS, Steps, TimePicker */
/* exported page */

const CHOICES = /** @type {const} */ (["metric", "process", "frames", "direction", "from", "to"]);

/**
 * @param {string} id
 * @param {boolean} isOffered
 */
const offer = (id, isOffered) => /** @type {HTMLElement} */ (byId(id).parentElement).hidden = !isOffered;

/** @param {Process[]} processes */
function listProcesses(processes) {
  const programs = new Set(processes.map(({ program }) => program));
  // After exec, a process goes by its last program.
  const pids = new Map(processes.filter(({ pid }) => pid !== 0).map(({ pid, program }) => [pid, program]));
  for (const program of programs.size > 1 ? programs : []) byId("process").append(new Option(`every ${program}`, `program ${program}`));
  for (const [pid, program] of pids.size > 1 ? pids : []) byId("process").append(new Option(`${pid} ${program}`, `pid ${pid}`));
  offer("process", byId("process").children.length > 1);
}

/** @param {Stacks} stacks */
function explain({ outline, figures, paths, count, isMapping, isSampled }) {
  byId("legend").textContent = [
    outline.isDiff ? "Red grew, blue shrank, and grey is within its error bar. A frame's width is that of both runs." : "",
    outline.spots.some((spot) => spot.isInVerdict) ? "★ marks the verdict's stack and site." : "",
    "Click a frame to zoom in, or use the arrow keys and Enter. The table follows. Escape undoes the last step.",
  ].join(" ").trim();
  const shares = [figures.value.allocations, figures.value.bytes].map((amounts) => {
    let small = 0, all = 0;
    for (let stack = 0; stack < count; stack++) {
      all += isMapping[stack] ? 0 : amounts[stack];
      small += isMapping[stack] || paths.frames[paths.starts[stack]] !== SMALL_STACKS ? 0 : amounts[stack];
    }
    return formatShare(small, all);
  });
  byId("method").textContent = isSampled ? "Figures are estimates from samples, with 95% error bars." : "";
  if (count === 0 || paths.frames[0] !== SMALL_STACKS) return;
  byId("legend").append(` To stay quick, this page has the smallest stacks only as [small stacks] and their sites: ${shares[0]} of ` +
    `the allocations and ${shares[1]} of the bytes. A search cannot see their callers, and report --focus can.`);
}

/**
 * @param {Selected} selected
 * @param {FlameGraph} graph
 */
function statusOf(selected, { total, focus, focusBox }) {
  const { metric, isSearch, chosen, stacks } = selected;
  if (isSearch && chosen.length === 0) return "No stack matches.";
  const sentences = [`${isSearch ? "Matched" : "In all"}: ${selected.describe(total)}`];
  if (isSearch && !stacks.outline.isDiff) {
    const [part, all] = selected.partOfAll(), share = formatShare(part.after, all.after);
    sentences[0] += metric.name !== "peak" ? `, which is ${share}, in ${counted(chosen.length, "stack")}`
      : `. At the peak of all they had ${formatAmount(part.after, true)}, which is ${share}`;
  }
  if (focus.parent !== null) sentences.push(`Under ${focus.label}: ${selected.describe(focusBox.sum)}`);
  return `${sentences.join(". ")}.`;
}

class Page {
  /** @param {Stacks} stacks */
  constructor(stacks) {
    const { metrics, opening, processes, frames } = stacks.outline;
    this.stacks = stacks;
    /** @type {Map<string, Frame>} */
    this.trees = new Map();
    /** @type {Selected | undefined} */
    this.selected = undefined;
    /** @type {SiteTable | undefined} */
    this.table = undefined;
    for (const { name, title } of metrics) byId("metric").append(new Option(title, name));
    listProcesses(processes);
    offer("frames", frames.some((facts) => facts[4]));
    explain(stacks);
    this.time = new TimePicker(stacks.outline, (time) => this.steps.take(time));
    const metric = [opening, "leaked"].find((wanted) => metrics.some(({ name }) => name === wanted)) ?? "";
    /** @type {Steps} */
    this.steps = new Steps({ metric, search: "", process: "", frames: "", direction: "", from: -1, to: Infinity, zoom: [], sort: "" },
      (view) => this.show(view));
    this.listen();
  }

  listen() {
    const { steps } = this;
    byId("metric").onchange = () => steps.take({ metric: byId("metric").value, sort: "" });
    byId("process").onchange = () => steps.take({ process: byId("process").value });
    for (const id of ["frames", "direction"]) byId(id).onchange = () => steps.take({ [id]: byId(id).value, zoom: [] });
    byId("search").oninput = () => steps.take({ search: byId("search").value, zoom: [] }, true);
    byId("search").onchange = () => steps.isTyping = false;
    byId("reset").onclick = () => steps.take(steps.opening);
    document.onkeydown = (event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      event.preventDefault();
      steps.undo();
    };
  }

  /**
   * An address may be of another profile, so what no control offers is set aside.
   * @param {View} wanted
   * @returns {View}
   */
  show(wanted) {
    const view = { ...wanted };
    for (const id of CHOICES) {
      byId(id).value = String(view[id]);
      if (byId(id).value === String(view[id])) continue;
      Object.assign(view, { [id]: { metric: "allocations", process: "", frames: "", direction: "", from: -1, to: Infinity }[id] });
      byId(id).value = String(view[id]);
    }
    if (view.to <= view.from) return this.show({ ...view, to: Infinity });
    if (byId("search").value !== view.search) byId("search").value = view.search;

    const kind = `${view.frames} ${view.direction}`, root = this.trees.get(kind) ?? Frame.root(this.stacks, view);
    const hadFocus = byId("flame").contains(document.activeElement);
    this.trees.set(kind, root);
    const selected = this.selected = new Selected(this.stacks, view, this.selected);
    const graph = new FlameGraph(selected, root, (frame) => this.steps.take({ zoom: frame.path.map(({ label }) => label) }));
    const rows = this.table && view.sort !== this.table.sites.selected.view.sort ? this.table.most : this.stacks.outline.rows;
    this.table = new SiteTable(new Sites(selected, graph.focus), (sort) => this.steps.take({ sort }), rows);
    byId("metric").querySelectorAll("option").forEach((option, index) => {
      const metric = this.stacks.outline.metrics[index];
      Object.assign(option, { text: selected.titleOf(metric), disabled: !selected.metrics.includes(metric) });
    });
    byId("metric").value = selected.metric.name;
    byId("matched").textContent = statusOf(selected, graph);
    this.time.show(view);
    if (hadFocus) graph.elementOf(graph.focusBox).focus({ preventScroll: true });
    return { ...view, metric: selected.metric.name, zoom: graph.focus.path.map(({ label }) => label) };
  }
}

const page = loadStacks().then((stacks) => new Page(stacks));
