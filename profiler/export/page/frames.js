// The stacks as a tree of functions. It does not depend on which stacks are chosen, so one serves every search,
// and a frame finds its children only when it is first drawn.
/* exported Frame */

class Frame {
  /**
   * @param {{stacks: Stacks, paths: Paths, upwards: boolean}} tree
   * @param {Frame | null} parent
   * @param {number} name Into `stacks.names`, or -1 for the root.
   * @param {Int32Array} members The stacks through it. They are a part of its parent's list.
   */
  constructor(tree, parent, name, members) {
    this.tree = tree;
    this.parent = parent;
    this.name = name;
    this.members = members;
    /** @type {number} */
    this.depth = parent === null ? 0 : parent.depth + 1;
    /** @type {Frame[] | null} */
    this.found = null;
  }

  /**
   * @param {Stacks} stacks
   * @param {View} view
   */
  static root(stacks, { frames, direction }) {
    const tree = { stacks, paths: frames === "own" ? stacks.usersPaths() : stacks.paths, upwards: direction === "callers" };
    return new Frame(tree, null, -1, stacks.all.slice());
  }

  get label() { return this.name < 0 ? "all" : this.tree.stacks.names[this.name]; }

  /** @returns {Frame[]} From below the root, to this. */
  get path() { return this.parent === null ? [] : [...this.parent.path, this]; }

  /**
   * Into `stacks.frames`, or -1 if the stack is not so deep.
   * @param {number} stack
   */
  frameOf(stack, depth = this.depth) {
    const { starts, frames } = this.tree.paths;
    if (depth === 0 || depth > starts[stack + 1] - starts[stack]) return -1;
    return frames[this.tree.upwards ? starts[stack + 1] - depth : starts[stack] + depth - 1];
  }

  get children() {
    if (this.found !== null) return this.found;
    const { members, tree } = this, names = new Int32Array(members.length);
    /** @type {Map<number, {next: number, count: number}>} */
    const groups = new Map();
    // Neighbours mostly have one name.
    let name = NaN, group = { next: 0, count: 0 };
    /** @param {number} index */
    const groupAt = (index) => {
      if (names[index] !== name) groups.set(name = names[index], group = groups.get(name) ?? { next: 0, count: 0 });
      return group;
    };
    for (let index = 0; index < members.length; index++) {
      const frame = this.frameOf(members[index], this.depth + 1);
      names[index] = frame < 0 ? -1 : tree.stacks.nameOf[frame];
      groupAt(index).count++;
    }
    this.found = [];
    let first = 0;
    for (const [name, group] of groups) {
      group.next = first;
      if (name >= 0) this.found.push(new Frame(tree, this, name, members.subarray(first, first + group.count)));
      first += group.count;
    }
    if (groups.size > 1) members.slice().forEach((stack, index) => members[groupAt(index).next++] = stack);
    return this.found;
  }
}
