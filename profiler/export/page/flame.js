// The flame graph.
/* global addElement, byId, formatShare, isChange */
/* exported FlameGraph */

const ROW_HEIGHT = 19, SHARE_OF_WINDOW = 0.55;
// In pixels.
const NARROWEST_BOX = 3, NARROWEST_LABEL = 24;

/**
 * A frame as one view shows it. `left` and `width` are shares. It gets its element when its row nears the window.
 * @typedef {{frame: Frame, sum: Sum, parent: Box | null, children: Box[], left: number, width: number,
 *            kind: "" | "match" | "hides-match", element?: HTMLElement}} Box
 */

/**
 * In a diff, a stack that is gone has a width too.
 * @param {Sum} sum
 */
const widthOf = (sum) => sum.after + sum.before;

class FlameGraph {
  /**
   * @param {Selected} selected
   * @param {Frame} root
   * @param {(frame: Frame) => void} onZoom
   */
  constructor(selected, root, onZoom) {
    const { stacks } = selected;
    this.selected = selected;
    this.root = root;
    this.onZoom = onZoom;
    this.total = selected.sumOf(root.members);
    this.matchedNames = new Set(stacks.nameOf.filter((_, frame) => selected.matches[frame]));
    // As far along the view's zoom as there are stacks.
    /** @type {Frame} */
    this.focus = root;
    for (const label of selected.view.zoom) {
      const child = this.focus.children.find((frame) => frame.label === label);
      if (child === undefined || widthOf(selected.sumOf(child.members)) === 0) break;
      this.focus = child;
    }
    this.marked = this.verdictsFrames();
    /** @type {Map<EventTarget | null, Box>} */
    this.boxes = new Map();
    /** @type {Box[][]} */
    this.rows = [];
    this.pixels = byId("flame").clientWidth;
    this.layOut();
    this.focusBox = this.rows[this.focus.depth][0];
    this.draw();
  }

  // Those of the heaviest way to the verdict's site.
  verdictsFrames() {
    const { stacks, amounts } = this.selected;
    const blamed = new Float64Array(stacks.count);
    for (const stack of stacks.inVerdict) blamed[stack] = amounts[stack];
    /** @type {Set<Frame>} */
    const marked = new Set();
    for (let frame = this.root, most = stacks.inVerdict.some((stack) => amounts[stack] > 0) ? 1 : 0; most > 0;) {
      most = 0;
      for (const child of frame.children) {
        const { after } = this.selected.sumOf(child.members, blamed);
        if (after > most) [frame, most] = [child, after];
      }
      if (most > 0) marked.add(frame);
    }
    return marked;
  }

  /** @param {Frame} frame */
  isMatch(frame) {
    const { matches, amounts } = this.selected;
    return this.matchedNames.has(frame.name) && frame.members.some((stack) => amounts[stack] > 0 && matches[frame.frameOf(stack)]);
  }

  layOut() {
    const { selected, focus, pixels } = this, whole = widthOf(selected.sumOf(focus.members));
    const ancestors = new Set([this.root, ...focus.path]);
    /** @type {(frame: Frame, sum: Sum, parent: Box | null, left: number, isUnderMatch: boolean) => Box} */
    const add = (frame, sum, parent, left, isUnderMatch) => {
      const isMatch = this.isMatch(frame);
      const children = frame.children.filter((child) => frame.depth >= focus.depth || ancestors.has(child))
        .map((child) => ({ child, sum: child.members.length === frame.members.length ? sum : selected.sumOf(child.members) }))
        .filter(({ child, sum }) => ancestors.has(child) || this.marked.has(child) ||
          (widthOf(sum) > 0 && widthOf(sum) * pixels >= NARROWEST_BOX * whole));
      const hidesMatch = selected.isSearch && !isUnderMatch && children.length === 0 && widthOf(sum) > 0;
      /** @type {Box} */
      const box = { frame, sum, parent, children: [], left, width: ancestors.has(frame) ? 1 : widthOf(sum) / whole,
        kind: isMatch ? "match" : hidesMatch ? "hides-match" : "" };
      (this.rows[frame.depth] = this.rows[frame.depth] ?? []).push(box);
      for (const { child, sum } of children.sort((a, b) => widthOf(b.sum) - widthOf(a.sum))) {
        box.children.push(add(child, sum, box, left, isUnderMatch || isMatch));
        left += widthOf(sum) / whole;
      }
      return box;
    };
    add(this.root, this.total, null, 0, false);
  }

  /**
   * @param {Box} box
   * @param {HTMLElement} element
   */
  paint({ frame, sum, kind }, element) {
    const change = sum.after - sum.before, { isDiff } = this.selected.stacks.outline;
    if (kind !== "") {
      element.className = kind;
    } else if (isDiff && isChange(change, sum.variance)) {
      element.className = change > 0 ? "grew" : "shrank";
      element.style.background = `hsl(${change > 0 ? 4 : 212},90%,${88 - 24 * Math.sqrt(Math.abs(change) / widthOf(sum))}%)`;
    } else if (!isDiff && !this.selected.isSearch) {
      let hue = 0;
      for (const letter of frame.label) hue = (hue * 31 + letter.charCodeAt(0)) % 45;
      element.style.background = `hsl(${hue + 8},88%,74%)`;
    } else {
      element.className = "plain";
    }
    if (this.marked.has(frame)) element.classList.add("marked");
  }

  /** @param {Box} box */
  elementOf(box) {
    if (box.element) return box.element;
    const element = box.element = addElement(byId("flame").children[box.frame.depth], "button");
    if (box.width * this.pixels >= NARROWEST_LABEL) element.textContent = box.frame.label;
    else element.setAttribute("aria-label", box.frame.label);
    element.tabIndex = box === this.focusBox ? 0 : -1;
    element.style.cssText = `left:${100 * box.left}%;width:${100 * box.width}%`;
    this.paint(box, element);
    this.boxes.set(element, box);
    return element;
  }

  // It scrolls to the widest match, or else to the end of the verdict's stack.
  draw() {
    const { focusBox, rows } = this, view = byId("flame-window"), isWhole = this.focus === this.root;
    const rowsInSight = Math.floor(SHARE_OF_WINDOW * innerHeight / ROW_HEIGHT);
    const [match] = rows.flat().filter(({ kind }) => kind === "match").sort((a, b) => b.width - a.width);
    const blamed = this.selected.isSearch || this.root.tree.upwards ? undefined
      : rows[this.marked.size]?.find(({ frame }) => this.marked.has(frame));
    const sight = (isWhole ? match ?? blamed : undefined) ?? focusBox;
    const wanted = sight === blamed ? sight.frame.depth + 2 - rowsInSight : sight.frame.depth - 3;
    const first = Math.max(Math.min(wanted, rows.length - rowsInSight), 0);
    /** @param {number} top */
    const fillFrom = (top) => rows.slice(top, top + rowsInSight + 2).flat().forEach((box) => this.elementOf(box));
    byId("flame").replaceChildren(...rows.map(() => document.createElement("div")));
    view.style.maxHeight = `${rowsInSight * ROW_HEIGHT}px`;
    fillFrom(first);
    this.elementOf(focusBox);
    view.onscroll = () => fillFrom(Math.floor(view.scrollTop / ROW_HEIGHT));
    // Scrolling needs a layout, which is better left until the table is there too.
    queueMicrotask(() => view.scrollTop = first * ROW_HEIGHT);
    this.listen(sight);
    this.tell(sight);
  }

  /** @param {Box} usual What is told while the pointer is elsewhere. */
  listen(usual) {
    const graph = byId("flame");
    /** @type {<T extends Event>(act: (box: Box, event: T) => void) => (event: T) => void} */
    const onBox = (act) => (event) => {
      const box = this.boxes.get(event.target);
      if (box) act(box, event);
    };
    graph.onclick = onBox((box) => this.onZoom(box.frame));
    graph.onmouseover = onBox((box) => this.tell(box));
    graph.onmouseleave = () => this.tell(usual);
    graph.onkeydown = onBox((box, event) => this.move(box, event));
  }

  /** @param {Box} box */
  tell({ frame, sum }) {
    const { stacks, amounts, matches } = this.selected;
    /** @type {Set<number>} */
    const frames = new Set();
    for (const stack of frame.parent === null ? [] : frame.members) {
      if (amounts[stack] > 0) frames.add(frame.frameOf(stack));
    }
    const [first = -1] = [...frames].sort((a, b) => matches[b] - matches[a]);
    const [, wholeName, file, module] = stacks.frames[first] ?? [];
    const share = stacks.outline.isDiff || frame.parent === null ? "" : `, ${formatShare(sum.after, this.total.after)}`;
    byId("detail").textContent = `${this.selected.describe(sum)}${share}: ${frame.label}`;
    const more = [file || module, wholeName].filter((text) => text).join(": ");
    if (more !== "") addElement(byId("detail"), "small", ` ${more}${frames.size > 1 ? `, and ${frames.size - 1} more of this name` : ""}`);
    byId("detail").title = byId("detail").textContent ?? "";
  }

  /**
   * @param {Box} box
   * @param {KeyboardEvent} event
   */
  move(box, event) {
    const siblings = box.parent?.children ?? [], place = siblings.indexOf(box);
    const targets = new Map([["ArrowUp", box.parent], ["ArrowDown", box.children[0]],
      ["ArrowLeft", siblings[place - 1]], ["ArrowRight", siblings[place + 1]]]);
    if (!targets.has(event.key) || event.altKey) return;
    event.preventDefault();
    const target = targets.get(event.key);
    if (!target) return;
    this.elementOf(box).tabIndex = -1;
    this.elementOf(target).tabIndex = 0;
    this.elementOf(target).focus();
    this.tell(target);
  }
}
