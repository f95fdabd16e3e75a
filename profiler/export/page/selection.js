// The stacks that a view leaves, and their figures. It follows analysis/narrowing.cpp, so that a view has the
// figures of `report` with --process, --from, --to and --focus.
/* global formatAmount, formatChange, formatSeconds, marginOf, those */
/* exported METRICS_OF_MAPPINGS, Selected */

// A census gives these for the whole run only.
const TIMELESS_METRICS = ["pinned", "copied"];
// In their place. Every profile has it.
const METRIC_OF_GAINS = 3;
// All else that a mapping has is its own count of calls and bytes, and no part of the heap's.
const METRICS_OF_MAPPINGS = ["resident", "copied"];

/**
 * @typedef {{after: number, before: number, variance: number}} Sum Only a diff has a `before`.
 */

/**
 * The variance of so many of a stack's bytes.
 * @param {Figures} figures
 * @param {number} stack
 * @param {number} bytes
 */
const sampled = ({ value, variance }, stack, bytes) =>
  value.bytes[stack] > 0 ? bytes * variance.bytes[stack] / value.bytes[stack] : 0;

/**
 * @param {Figures} figures
 * @param {string[]} names Those that will be changed.
 * @returns {Figures}
 */
function copyOf(figures, names) {
  const copy = { value: { ...figures.value }, variance: { ...figures.variance } };
  for (const lists of [copy.value, copy.variance]) {
    for (const name of names.filter((name) => name in lists)) lists[name] = lists[name].slice();
  }
  return copy;
}

/**
 * Only bytes are kept for each moment. The other figures of a stack are taken to follow those.
 * @param {Stacks} stacks
 * @param {number} from A moment, or -1 for the start.
 * @param {number} to A moment, or Infinity for the end.
 */
function figuresBetween(stacks, from, to) {
  const { history, allocated, outline } = stacks;
  const figures = copyOf(stacks.figures, Object.keys(stacks.figures.value)), { value, variance } = figures;
  const following = [...["allocations", "bytes", "temporary"].flatMap((name) => [value[name], variance[name]]), value.samples, value.foreign];
  const endsEarly = to < Infinity, start = from < 0 ? 0 : outline.moments[from];
  /** @type {(name: string, stack: number, bytes: number) => void} */
  const set = (name, stack, bytes) => {
    if (!(name in value)) return;
    value[name][stack] = bytes;
    variance[name][stack] = sampled(figures, stack, bytes);
  };
  for (let stack = 0; stack < stacks.count; stack++) {
    const bytes = (endsEarly ? allocated.at(stack, to) : Math.fround(value.bytes[stack])) - allocated.at(stack, from);
    const share = bytes > 1 ? Math.min(bytes / Math.max(value.bytes[stack], 1), 1) : 0;
    for (const list of following) list[stack] *= share;
    const gained = (endsEarly ? history.at(stack, to) : value.leaked[stack]) - history.at(stack, from);
    const kept = Math.min(Math.max(gained, 0), value.bytes[stack]);
    set("leaked", stack, kept);
    value.unfreed[stack] = kept > 0 ? kept * value.allocations[stack] / value.bytes[stack] : 0;
    if (endsEarly) set("resident", stack, history.at(stack, to));
    if (!value.lost) continue;
    const isExamined = outline.processes[stacks.process[stack]].censusAt >= start;
    const lost = isExamined ? Math.min(value.lost[stack], kept) : 0;
    variance.lost[stack] *= lost > 0 ? lost / value.lost[stack] : 0;
    value.lost[stack] = lost;
    set("referenced", stack, isExamined ? Math.min(value.referenced?.[stack], kept - lost) : 0);
  }
  for (const list of [value.peak, variance.peak, value.mostLive, value.timedLive]) list.fill(0);
  return figures;
}

/**
 * Some stacks may have had their peak at another time than their process. We know what they had at its peak, at each
 * moment and at the end, and the most that each had alone.
 * @param {Stacks} stacks
 * @param {Figures} earlier
 * @param {Int32Array} chosen
 * @param {View} view
 */
function withOwnPeaks(stacks, earlier, chosen, { from, to }) {
  const figures = copyOf(earlier, ["peak"]), { value, variance } = figures;
  const heap = those(chosen, stacks.isHeap);
  const sums = stacks.outline.processes.map(() => ({ peak: 0, leaked: 0, largest: -1, changes: /** @type {number[]} */ ([]) }));
  for (let index = 0; index < heap.length; index++) {
    const stack = heap[index], sum = sums[stacks.process[stack]];
    sum.peak += value.peak[stack];
    sum.leaked += value.leaked[stack];
    if (sum.largest < 0 || value.mostLive[stack] > value.mostLive[sum.largest]) sum.largest = stack;
    stacks.history.addChanges(stack, sum.changes);
  }
  const highest = sums.map(({ peak, leaked, largest, changes }) => {
    /** @type {[number, number | "earlier" | "end" | "alone"][]} */
    const times = [[peak, "earlier"]];
    for (let moment = 0, bytes = 0; moment <= Math.min(to, Math.max(changes.length - 1, from)); moment++) {
      bytes += changes[moment] ?? 0;
      if (moment >= from) times.push([bytes, moment]);
    }
    times.push([leaked, "end"], [value.mostLive[largest], "alone"]);
    return times.reduce((best, time) => time[0] > best[0] ? time : best)[1];
  });
  for (let index = 0; index < heap.length; index++) {
    const stack = heap[index], process = stacks.process[stack], time = highest[process];
    if (time === "earlier") continue;
    if (time === "alone") {
      value.peak[stack] = stack === sums[process].largest ? value.mostLive[stack] : 0;
      variance.peak[stack] = 0;
    } else {
      value.peak[stack] = time === "end" ? value.leaked[stack] : stacks.history.at(stack, time);
      variance.peak[stack] = time === "end" ? variance.leaked[stack] : sampled(figures, stack, value.peak[stack]);
    }
  }
  return figures;
}

class Selected {
  /**
   * @param {Stacks} stacks
   * @param {View} view
   * @param {Selected} [earlier] Lends what a new search or metric leaves as it was.
   */
  constructor(stacks, view, earlier) {
    const { outline } = stacks;
    this.stacks = stacks;
    this.view = view;
    this.isWindow = view.from >= 0 || view.to < Infinity;
    this.hasProcess = outline.processes.map(({ program, pid }) => ["", `program ${program}`, `pid ${pid}`].includes(view.process));
    this.part = `${view.from} ${view.to} ${view.process}`;
    /** @type {{chosen: Int32Array, figures: Figures}} */
    this.unsearched = earlier?.part === this.part ? earlier.unsearched : this.narrowed();
    const words = view.search.trim().toLowerCase();
    this.isSearch = words !== "";
    // The name of a project's folder would match all of its code.
    const texts = words.includes("/") ? stacks.texts.withFolders : stacks.texts.withoutFolders;
    this.matches = new Uint8Array(texts.map((text) => Number(this.isSearch && text.includes(words))));
    const { chosen, figures } = this.unsearched;
    this.chosen = this.isSearch ? those(chosen, stacks.passingThrough(this.matches)) : chosen;
    this.figures = this.isSearch ? withOwnPeaks(stacks, figures, this.chosen, view) : figures;
    this.metrics = outline.metrics.filter(({ name }) => !this.isWindow || !TIMELESS_METRICS.includes(name));
    this.metric = this.metrics.find(({ name }) => name === view.metric) ?? this.metrics[METRIC_OF_GAINS];
    this.amounts = this.listOf(this.figures.value, this.metric.name);
    this.variances = this.listOf(this.figures.variance, this.metric.name);
  }

  narrowed() {
    const { stacks, view } = this;
    const chosen = those(stacks.all, stacks.process.map((process) => Number(this.hasProcess[process])));
    return { chosen, figures: this.isWindow ? withOwnPeaks(stacks, figuresBetween(stacks, view.from, view.to), chosen, view) : stacks.figures };
  }

  /**
   * With 0 for each stack that does not count.
   * @param {Record<string, Float64Array>} lists
   * @param {string} name
   */
  listOf(lists, name, chosen = this.chosen) {
    const list = new Float64Array(this.stacks.count), all = lists[name];
    const { isMapping } = this.stacks, hasMappings = METRICS_OF_MAPPINGS.includes(name);
    for (let index = 0; index < chosen.length; index++) {
      const stack = chosen[index];
      if (hasMappings || !isMapping[stack]) list[stack] = all[stack];
    }
    return list;
  }

  /**
   * @param {Int32Array} members
   * @returns {Sum}
   */
  sumOf(members, amounts = this.amounts) {
    const { isBase, outline: { isDiff }, isSampled } = this.stacks, { variances } = this;
    let after = 0, before = 0, variance = 0;
    for (let index = 0; index < members.length; index++) {
      const stack = members[index];
      if (isDiff && isBase[stack]) before += amounts[stack];
      else after += amounts[stack];
      if (isSampled) variance += variances[stack];
    }
    return { after, before, variance };
  }

  /**
   * What the chosen stacks had before the search gave them a peak of their own, and what all had.
   * @returns {[Sum, Sum]}
   */
  partOfAll() {
    const { chosen, figures } = this.unsearched, amounts = this.listOf(figures.value, this.metric.name, chosen);
    return [this.sumOf(this.chosen, amounts), this.sumOf(chosen, amounts)];
  }

  /** @param {Metric} metric */
  titleOf({ name, title }) {
    const { isWindow, isDiff, moments } = this.stacks.outline;
    if (name === "leaked" && (isWindow || this.isWindow)) return "bytes gained";
    if (name === "resident" && this.view.to < Infinity) return `bytes resident at ${formatSeconds(moments[this.view.to])}`;
    if (name !== "peak") return title;
    const isSummed = this.hasProcess.filter((isChosen) => isChosen).length > 1 + Number(isDiff) ;
    return `bytes live at ${this.isSearch ? "their own peak" : "the peak"}${isSummed ? " in each process, summed" : ""}`;
  }

  /** @param {Sum} sum */
  describe({ after, before, variance }) {
    const { isBytes } = this.metric, title = this.titleOf(this.metric).replace(/^bytes /, "");
    const margin = marginOf(variance) >= 0.5 ? ` ±${formatAmount(marginOf(variance), isBytes)}` : "";
    if (!this.stacks.outline.isDiff) return `${formatAmount(after, isBytes)}${margin} ${title}`;
    return `${formatChange(after - before, isBytes)}${margin}, from ${formatAmount(before, isBytes)} to ${formatAmount(after, isBytes)} ${title}`;
  }
}
