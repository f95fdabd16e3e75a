// Who called a site, by what each caller carries of the chosen metric.
/* global addElement, counted, formatAmount, formatChange, formatShare */
/* exported Callers */

const MOST_IN_CHAIN = 5, MOST_CALLERS = 15, LEAST_SHARE = 0.1;

/**
 * A site's stacks that have come the same way outwards. `name` is that of their latest frame, or -1 if they ended.
 * Few branches are followed further, so `stacks` sorts them out only then.
 * @typedef {{name: number, amount: number, isMatch: boolean, stacks: () => Trail}} Branch
 *
 * For each stack, what it carries, and the place of its latest frame in `paths.frames`.
 * @typedef {{stacks: Int32Array, amounts: Float64Array, places: Int32Array}} Trail
 */

/**
 * @param {Trail} trail
 * @param {(index: number) => boolean} isKept
 * @returns {Trail}
 */
function partOf({ stacks, amounts, places }, isKept) {
  let count = 0;
  for (let index = 0; index < stacks.length; index++) count += Number(isKept(index));
  if (count === stacks.length) return { stacks, amounts, places };
  const part = { stacks: new Int32Array(count), amounts: new Float64Array(count), places: new Int32Array(count) };
  for (let index = 0, to = 0; to < count; index++) {
    if (!isKept(index)) continue;
    part.stacks[to] = stacks[index];
    part.amounts[to] = amounts[index];
    part.places[to++] = places[index];
  }
  return part;
}

class Callers {
  /**
   * @param {Selected} selected
   * @param {number[]} members The site's stacks.
   */
  constructor(selected, members) {
    const { stacks: { isBase, paths, inner }, figures, matches } = selected;
    const all = { stacks: new Int32Array(members), amounts: new Float64Array(members.length), places: new Int32Array(members.length) };
    /** @type {(amounts: Float64Array, signOfBase: number) => number} */
    const weigh = (amounts, signOfBase) => {
      let total = 0;
      for (let index = 0; index < members.length; index++) {
        const stack = members[index];
        total += all.amounts[index] = (isBase[stack] ? signOfBase : 1) * amounts[stack];
        all.places[index] = paths.starts[stack + 1] - inner[stack];
      }
      return total;
    };
    this.selected = selected;
    this.total = weigh(selected.amounts, -1);
    // One that has none of this figure, or no change in it, goes by its calls.
    this.goesByCalls = Math.abs(this.total) < 0.5;
    if (this.goesByCalls) this.total = weigh(figures.value.allocations, 1);
    const trail = partOf(all, (index) => all.amounts[index] !== 0);
    /** @type {Branch} */
    this.site = { name: 0, amount: this.total, isMatch: matches[paths.frames[all.places[0]]] === 1, stacks: () => trail };
  }

  /**
   * Largest first.
   * @param {Trail} trail
   */
  branchesOf({ stacks, amounts, places: earlier }) {
    const { stacks: { paths: { starts, frames }, nameOf, isWrapper, isUsers }, matches, view } = this.selected;
    const [flags, skipped] = view.frames === "own" ? [isUsers, 0] : [isWrapper, 1];
    const names = new Int32Array(stacks.length), places = new Int32Array(stacks.length);
    /** @type {Map<number, Branch>} */
    const branches = new Map();
    /** @param {number} name */
    const branchNamed = (name) => {
      const branch = branches.get(name) ?? { name, amount: 0, isMatch: false, stacks: () => partOf({ stacks, amounts, places }, (index) => names[index] === name) };
      branches.set(name, branch);
      return branch;
    };
    /** @type {Branch | undefined} */
    let branch;
    for (let index = 0; index < stacks.length; index++) {
      const first = starts[stacks[index]];
      let place = earlier[index] - 1;
      while (place >= first && flags[frames[place]] === skipped) place--;
      places[index] = place;
      names[index] = place >= first ? nameOf[frames[place]] : -1;
      if (branch === undefined || branch.name !== names[index]) branch = branchNamed(names[index]);
      branch.amount += amounts[index];
      if (place >= first && matches[frames[place]]) branch.isMatch = true;
    }
    return [...branches.values()].sort((a, b) => (b.amount - a.amount) * Math.sign(this.total));
  }

  /**
   * Writes the leading callers from `branch` outwards, and a match that lies elsewhere in their stacks.
   * @param {HTMLElement} line
   * @param {Branch} branch
   * @returns {Branch[]} Where the stacks first part, if they do so within those.
   */
  writeChain(line, branch) {
    const { stacks: { names, nameOf, paths, outline }, isSearch, matches, metric } = this.selected, whole = branch.amount;
    // Changes of both signs make no shares.
    const isSigned = outline.isDiff && !this.goesByCalls;
    /** @type {(name: number, isMatch: boolean) => unknown} */
    const write = (name, isMatch) => isMatch ? addElement(line, "mark", names[name]) : line.append(names[name]);
    /** @type {Branch[]} */
    let fork = [];
    let hasMatch = branch.isMatch, trail = branch.stacks();
    if (branch !== this.site) write(branch.name, hasMatch);
    for (let count = 0; count < MOST_IN_CHAIN; count++) {
      const branches = this.branchesOf(trail), [next] = branches;
      if (fork.length === 0 && branches.length > 1) fork = branches;
      if (next === undefined || next.name < 0 || (count > 0 && Math.abs(next.amount / whole) < LEAST_SHARE)) break;
      line.append(" < ");
      write(next.name, next.isMatch);
      if (Math.abs(next.amount / branch.amount - 1) > 0.005) line.append(` ${isSigned ? formatChange(next.amount, metric.isBytes) : formatShare(next.amount, whole)}`);
      hasMatch = hasMatch || next.isMatch;
      trail = (branch = next).stacks();
    }
    if (isSearch && !hasMatch && trail.stacks.length > 0) {
      const { amounts } = trail, heaviest = amounts.reduce((best, amount, index) => Math.abs(amount) > Math.abs(amounts[best]) ? index : best, 0);
      let place = paths.starts[trail.stacks[heaviest] + 1] - 1;
      while (!matches[paths.frames[place]]) place--;
      line.append(place < trail.places[heaviest] ? " < … < " : ", through ");
      write(nameOf[paths.frames[place]], true);
    }
    return fork;
  }

  /**
   * The leading chain, and a button for the others.
   * @param {HTMLElement} note
   */
  writeTo(note) {
    const fork = this.writeChain(note, this.site);
    if (fork.length === 0) return;
    note.append(" ");
    const button = addElement(note, "button", counted(fork.length, "caller")), list = addElement(note, "ul");
    const show = (/** @type {boolean} */ isShown) => {
      list.hidden = !isShown;
      button.setAttribute("aria-expanded", String(isShown));
      if (isShown && list.children.length === 0) this.list(list, fork);
    };
    button.onclick = () => show(list.hidden);
    show(false);
  }

  /**
   * @param {HTMLElement} list
   * @param {Branch[]} fork
   */
  list(list, fork) {
    const { metric, stacks } = this.selected;
    /** @param {number} amount */
    const addItem = (amount) => {
      const item = addElement(list, "li");
      addElement(item, "b", this.goesByCalls ? `${formatAmount(amount, false)} calls `
        : `${(stacks.outline.isDiff ? formatChange : formatAmount)(amount, metric.isBytes)} `);
      item.dataset.amount = String(amount);
      return item;
    };
    const largest = [...fork].sort((a, b) => Math.abs(b.amount) - Math.abs(a.amount)), rest = largest.splice(MOST_CALLERS);
    for (const branch of largest) {
      if (branch.name < 0) addItem(branch.amount).append("with no further caller");
      else this.writeChain(addItem(branch.amount), branch);
    }
    if (rest.length > 0)
      addItem(rest.reduce((sum, { amount }) => sum + amount, 0)).append(`from ${counted(rest.length, "other")}, which a search finds`);
  }
}
