// The page's one set of whole stacks. A stack is a number, and each of its figures stands at that place in a list.
/* global byId, DecompressionStream */
/* exported loadStacks, SMALL_STACKS, those */

/**
 * @typedef {{name: string, title: string, isBytes: boolean}} Metric
 * @typedef {{title: string, place: string, isMapping: boolean, isInVerdict: boolean}} Spot
 *
 * `censusAt` is in seconds, or -1. `peak` and `leaked` are the variances of its heap's.
 * @typedef {{program: string, pid: number, isBase: boolean, censusAt: number, peak: number, leaked: number}} Process
 *
 * Its short name, the whole one if that differs, its file and module, and whether it is the user's, and a wrapper.
 * @typedef {[string, string, string, string, boolean, boolean]} FrameFacts
 *
 * `moments` is empty if the time cannot be narrowed. A drag stops at `lastToDrag`, where one past them is the end.
 * @typedef {{rows: number, isDiff: boolean, goesBySites: boolean, isWindow: boolean, opening: string,
 *            seconds: number, moments: number[], lastToDrag: number, metrics: Metric[], spots: Spot[], holders: string[],
 *            processes: Process[], frames: FrameFacts[]}} Outline
 *
 * For each stack, `frames` has how many to drop from the end of the one before, how many to add, and those.
 * `inner` is how many its spot's title and those within it take. Curves describes the next two.
 * @typedef {{frames: number[], spot: number[], process: number[], holder: number[], inner: number[],
 *            history: number[], allocated: number[], value: Record<string, number[]>,
 *            variance: Record<string, number[]>}} Lists
 *
 * By the name of a metric. `value` also has the sums that sizes and lifetimes come from.
 * @typedef {{value: Record<string, Float64Array>, variance: Record<string, Float64Array>}} Figures
 */

// The outermost frame of a stack that is the sum of small ones.
const SMALL_STACKS = 0;

/**
 * Several times as fast as the list's own filter().
 * @param {Int32Array} stacks
 * @param {ArrayLike<number>} isWanted By stack.
 */
function those(stacks, isWanted) {
  const wanted = new Int32Array(stacks.length);
  let count = 0;
  for (let index = 0; index < stacks.length; index++) {
    if (isWanted[stacks[index]]) wanted[count++] = stacks[index];
  }
  return wanted.subarray(0, count);
}

// Each stack's frames, outermost first, from starts[stack] up to starts[stack + 1].
class Paths {
  /**
   * @param {Int32Array} starts
   * @param {Int32Array} frames
   */
  constructor(starts, frames) {
    this.starts = starts;
    this.frames = frames;
  }

  /**
   * @param {Int32Array} list
   * @param {number} count
   */
  static unpacked(list, count) {
    const starts = new Int32Array(count + 1);
    for (let stack = 0, at = 0, depth = 0; stack < count; stack++, at += 2 + list[at + 1]) {
      depth += list[at + 1] - list[at];
      starts[stack + 1] = starts[stack] + depth;
    }
    const frames = new Int32Array(starts[count]);
    for (let stack = 0, at = 0; stack < count; stack++) {
      const added = list[at + 1];
      let to = starts[stack + 1] - added;
      if (stack > 0) frames.copyWithin(starts[stack], starts[stack - 1], starts[stack] - list[at]);
      for (at += 2; to < starts[stack + 1];) frames[to++] = list[at++];
    }
    return new Paths(starts, frames);
  }

  /**
   * @param {Uint8Array} isKept By frame.
   * @param {number} standIn For a stack that keeps none.
   */
  only(isKept, standIn) {
    const starts = new Int32Array(this.starts.length), frames = new Int32Array(this.frames.length);
    for (let stack = 0, to = 0; stack + 1 < starts.length; starts[++stack] = to) {
      for (let at = this.starts[stack]; at < this.starts[stack + 1]; at++) {
        if (isKept[this.frames[at]]) frames[to++] = this.frames[at];
      }
      if (to === starts[stack]) frames[to++] = standIn;
    }
    return new Paths(starts, frames);
  }
}

// Each stack's bytes over time: pairs of a moment and the change at it, and then -1.
class Curves {
  /** @param {number[]} list */
  constructor(list) {
    this.list = list;
    this.starts = [0];
    for (let at = 0; at < list.length; at += list[at] < 0 ? 1 : 2) {
      if (list[at] < 0) this.starts.push(at + 1);
    }
  }

  /**
   * @param {number} stack
   * @param {number} moment
   */
  at(stack, moment) {
    let bytes = 0;
    for (let at = this.starts[stack]; this.list[at] >= 0 && this.list[at] <= moment; at += 2) bytes += this.list[at + 1];
    return bytes;
  }

  /**
   * @param {number} stack
   * @param {number[]} changes By moment.
   */
  addChanges(stack, changes) {
    for (let at = this.starts[stack]; this.list[at] >= 0; at += 2) {
      while (changes.length <= this.list[at]) changes.push(0);
      changes[this.list[at]] += this.list[at + 1];
    }
  }
}

class Stacks {
  /**
   * @param {Outline} outline
   * @param {Lists} lists
   */
  constructor(outline, lists) {
    this.outline = outline;
    this.count = lists.spot.length;
    this.spot = Int32Array.from(lists.spot);
    this.process = Int32Array.from(lists.process);
    this.holder = lists.holder;
    this.inner = lists.inner;
    this.isBase = this.process.map((process) => Number(outline.processes[process].isBase));
    this.isMapping = this.spot.map((spot) => Number(outline.spots[spot].isMapping));
    this.isHeap = this.isMapping.map((isMapping) => 1 - isMapping);
    this.all = this.spot.map((_, stack) => stack);
    this.inVerdict = this.all.filter((stack) => outline.spots[this.spot[stack]].isInVerdict);
    this.packedPaths = Int32Array.from(lists.frames);
    this.paths = Paths.unpacked(this.packedPaths, this.count);
    this.history = new Curves(lists.history);
    this.allocated = new Curves(lists.allocated);
    /** @param {Record<string, number[]>} columns */
    const typed = (columns) => Object.fromEntries(Object.entries(columns).map(([name, list]) => [name, new Float64Array(list)]));
    /** @type {Figures} */
    this.figures = { value: typed(lists.value), variance: typed(lists.variance) };
    this.isSampled = lists.variance.bytes.some((variance) => variance > 0);

    this.frames = [...outline.frames, /** @type {FrameFacts} */ (["[none of your frames]", "", "", "", false, false])];
    this.isUsers = Uint8Array.from(this.frames, (facts, frame) => Number(facts[4] || frame === SMALL_STACKS));
    this.isWrapper = Uint8Array.from(this.frames, (facts) => Number(facts[5]));
    /** @param {RegExp} folder */
    const textsWithout = (folder) => this.frames.map(([name, wholeName, file, module]) =>
      [name, wholeName, file.replace(folder, ""), module].join("\n").toLowerCase());
    this.texts = { withFolders: textsWithout(/^/), withoutFolders: textsWithout(/.*\//) };
    // Frames with one short name are one function on the page.
    /** @type {Map<string, number>} */
    this.numberOfName = new Map();
    this.nameOf = Int32Array.from(this.frames, ([name]) => {
      if (!this.numberOfName.has(name)) this.numberOfName.set(name, this.numberOfName.size);
      return this.numberOfName.get(name) ?? 0;
    });
    this.names = [...this.numberOfName.keys()];
  }

  /**
   * By stack, whether it passes through one of these frames. Only those that it does not share with the one before
   * are looked at.
   * @param {Uint8Array} matches By frame.
   */
  passingThrough(matches) {
    const list = this.packedPaths, passes = new Uint8Array(this.count), none = 1 << 30;
    for (let stack = 0, at = 0, depth = 0, outermost = none; stack < this.count; stack++) {
      depth -= list[at++];
      if (outermost >= depth) outermost = none;
      for (const end = at + 1 + list[at++]; at < end; at++, depth++) {
        if (outermost === none && matches[list[at]]) outermost = depth;
      }
      passes[stack] = Number(outermost !== none);
    }
    return passes;
  }

  usersPaths() {
    return this.paths.only(this.isUsers, this.frames.length - 1);
  }
}

async function loadStacks() {
  const text = atob(byId("data").textContent ?? ""), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  // @ts-ignore Older type checkers do not know it.
  const unpacker = new DecompressionStream("gzip");
  const [outline, lists] = await new Response(new Response(bytes).body?.pipeThrough(unpacker)).json();
  return new Stacks(outline, lists);
}
