// The flame graph.
/* global byId, data, formatAmount, formatChange, isChange */
/* exported FlameGraph */

const ROW_HEIGHT = 19;
const NARROWEST_SHARE = 0.002;
// Matches with less than this are hard to see among the rest, so they are shown alone.
const LEAST_VISIBLE_MATCH = 0.05;

class Frame {
  /**
   * @param {number} name An index into data.names, or -1 for the root.
   * @param {Frame | null} parent
   */
  constructor(name, parent) {
    this.name = name;
    this.parent = parent;
    /** @type {Map<number, Frame>} */
    this.children = new Map();
    this.amount = 0;
    this.before = 0;
    this.variance = 0;
    this.holdsMatch = false;
    /** @type {HTMLElement | null} */
    this.box = null;
  }

  get label() { return this.name < 0 ? "all" : data.names[this.name]; }
  // In a diff, a stack that is gone has a width too.
  get width() { return this.amount + this.before; }
  get widestFirst() { return [...this.children.values()].sort((a, b) => b.width - a.width); }
}

// It keeps the view that it was built for, so its frames are never described by another metric.
class FlameGraph {
  /** @param {{metric: number, upwards: boolean, search: string}} view */
  constructor(view) {
    this.view = view;
    this.metric = data.metrics[view.metric];
    this.matches = data.names.map((name, index) => view.search !== "" &&
      [name, ...data.files[index]].some((text) => text.toLowerCase().includes(view.search)));
    const stacks = data.stacks.filter((stack) => this.widthOf([stack]) > 0);
    const matching = stacks.filter((stack) => stack.functions.some((name) => this.matches[name]));
    this.total = this.widthOf(stacks);
    this.showsMatchesAlone = matching.length > 0 && this.widthOf(matching) < LEAST_VISIBLE_MATCH * this.total;
    this.root = this.treeOf(this.showsMatchesAlone ? matching : stacks);
    this.matched = this.treeOf(matching);
    this.zoomTo(this.root);
  }

  /** @param {Stack[]} stacks */
  widthOf(stacks) {
    const metric = this.view.metric;
    return stacks.reduce((sum, stack) => sum + stack.amounts[metric] + (stack.before ? stack.before[metric] : 0), 0);
  }

  /** @param {Stack[]} stacks */
  treeOf(stacks) {
    const root = new Frame(-1, null);
    const metric = this.view.metric;
    for (const stack of stacks) {
      let frame = root;
      for (const name of this.view.upwards ? [...stack.functions].reverse() : stack.functions) {
        const child = frame.children.get(name) || new Frame(name, frame);
        frame.children.set(name, child);
        frame = child;
      }
      let holdsMatch = false;
      for (let above = /** @type {Frame | null} */ (frame); above !== null; above = above.parent) {
        above.amount += stack.amounts[metric];
        holdsMatch = holdsMatch || this.matches[above.name] === true;
        above.holdsMatch = above.holdsMatch || holdsMatch;
        if (!stack.before) continue;
        above.before += stack.before[metric];
        above.variance += stack.margins[metric] ** 2;
      }
    }
    return root;
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { isBytes, title } = this.metric;
    const amount = `${formatAmount(frame.amount, isBytes)} ${title.replace(/^bytes /, "")}`;
    if (!data.isDiff) return `${amount}, ${(100 * frame.amount / (this.total || 1)).toPrecision(3)}%`;
    const margin = frame.variance > 0 ? ` ±${formatAmount(Math.sqrt(frame.variance), isBytes)}` : "";
    return `${formatChange(frame.amount - frame.before, isBytes)}${margin}, ` +
      `from ${formatAmount(frame.before, isBytes)} to ${amount}`;
  }

  get searchResult() {
    if (this.view.search === "") return "";
    if (this.matched.width === 0) return `No stack with ${this.metric.title} matches.`;
    return `Matched: ${this.describe(this.matched)}.${this.showsMatchesAlone ? " Only those stacks are shown." : ""}`;
  }

  /**
   * @param {Frame} frame
   * @param {boolean} hidesMatch
   */
  paint(frame, hidesMatch) {
    if (this.matches[frame.name]) return { kind: "match", colour: "#cf92ff" };
    if (hidesMatch) return { kind: "hides-match", colour: "#ecd6ff" };
    if (!data.isDiff) {
      const hue = [...frame.label].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 45, 0);
      return { kind: "", colour: `hsl(${hue + 8},88%,74%)` };
    }
    const change = frame.amount - frame.before;
    if (!isChange(change, Math.sqrt(frame.variance))) return { kind: "", colour: "#ddd" };
    const lightness = 88 - 24 * Math.sqrt(Math.abs(change) / frame.width);
    return { kind: change > 0 ? "grew" : "shrank", colour: `hsl(${change > 0 ? 4 : 212},90%,${lightness}%)` };
  }

  /** @param {Frame} focus */
  zoomTo(focus) {
    const boxes = document.createDocumentFragment();
    let rows = 0;
    /** @type {(frame: Frame, row: number, left: number, width: number, hidesMatch: boolean) => void} */
    const addBox = (frame, row, left, width, hidesMatch) => {
      const box = frame.box = boxes.appendChild(document.createElement("button"));
      const { kind, colour } = this.paint(frame, hidesMatch);
      box.textContent = frame.label;
      box.title = `${frame.label}: ${this.describe(frame)}`;
      box.className = kind;
      box.tabIndex = frame === focus ? 0 : -1;
      box.style.cssText = `top:${row * ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;background:${colour}`;
      box.onclick = () => this.zoomAndFocus(frame);
      box.onmouseenter = box.onfocus = () => this.tell(frame);
      box.onkeydown = (event) => this.move(frame, event);
      rows = Math.max(rows, row + 1);
    };
    /** @type {(frame: Frame, row: number, left: number) => void} */
    const addSubtree = (frame, row, left) => {
      const children = frame.widestFirst;
      /** @param {Frame} child */
      const isDrawn = (child) => child.width >= NARROWEST_SHARE * focus.width;
      addBox(frame, row, left, frame.width / focus.width || 1, children.some((child) => child.holdsMatch && !isDrawn(child)));
      for (const child of children.filter(isDrawn)) {
        addSubtree(child, row + 1, left);
        left += child.width / focus.width;
      }
    };

    const ancestors = [];
    for (let frame = focus.parent; frame !== null; frame = frame.parent) ancestors.unshift(frame);
    ancestors.forEach((frame, row) => addBox(frame, row, 0, 1, false));
    addSubtree(focus, ancestors.length, 0);
    byId("flame").replaceChildren(boxes);
    byId("flame").style.height = `${rows * ROW_HEIGHT}px`;
    byId("flame").onmouseleave = () => this.tell(focus);
    this.tell(focus);
    const shown = /** @type {HTMLElement | null} */ (byId("flame").querySelector(".match")) || focus.box;
    byId("flame-window").scrollTop = (focus === this.root && shown ? shown.offsetTop : ancestors.length * ROW_HEIGHT) - 4 * ROW_HEIGHT;
  }

  /** @param {Frame} frame */
  zoomAndFocus(frame) {
    this.zoomTo(frame);
    frame.box?.focus();
  }

  /** @param {Frame} frame */
  tell(frame) {
    const files = frame.name < 0 ? "" : data.files[frame.name].slice(0, 3).join(", ");
    byId("detail").textContent = `${this.describe(frame)}: ${frame.label}${files === "" ? "" : ` (${files})`}`;
  }

  /**
   * @param {Frame} frame
   * @param {KeyboardEvent} event
   */
  move(frame, event) {
    if (event.key === "Escape") return this.zoomAndFocus(this.root);
    /** @param {Frame | null} parent */
    const drawnUnder = (parent) => parent === null ? [] : parent.widestFirst.filter((child) => child.box?.isConnected);
    const siblings = drawnUnder(frame.parent);
    const place = siblings.indexOf(frame);
    const targets = new Map([["ArrowUp", frame.parent], ["ArrowDown", drawnUnder(frame)[0]],
      ["ArrowLeft", siblings[place - 1]], ["ArrowRight", siblings[place + 1]]]);
    if (!targets.has(event.key) || event.altKey) return;
    event.preventDefault();
    const box = targets.get(event.key)?.box;
    if (!box || !frame.box) return;
    frame.box.tabIndex = -1;
    box.tabIndex = 0;
    box.focus();
  }
}
