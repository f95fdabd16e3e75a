// The one state of the page. It lives in the address, so that Back, a reload and a link all give the same view.
/* exported Steps */

/**
 * `from` and `to` are moments, or -1 and Infinity. `zoom` has the names on the way to a frame. `sort` is a column,
 * with "-" before it for the reverse order. All else is the value of the control of that name.
 * @typedef {{metric: string, search: string, process: string, frames: string, direction: string, from: number,
 *            to: number, zoom: string[], sort: string}} View
 */

class Steps {
  /**
   * @param {View} opening
   * @param {(view: View) => View} show Draws it, and gives it as it was drawn.
   */
  constructor(opening, show) {
    this.opening = opening;
    this.show = show;
    this.isTyping = this.isGoingBack = false;
    this.view = show(this.viewInAddress());
    window.addEventListener("popstate", () => {
      this.isTyping = this.isGoingBack = false;
      this.view = show(this.viewInAddress());
    });
  }

  /** @returns {View} */
  viewInAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    return /** @type {View} */ (Object.fromEntries(Object.entries(this.opening).map(([name, usual]) =>
      [name, !given.has(name) ? usual : Array.isArray(usual) ? given.getAll(name) : typeof usual === "number" ? Number(given.get(name)) : given.get(name)])));
  }

  /** @param {View} view */
  addressOf(view) {
    const usual = new Map(Object.entries(this.opening));
    return `#${new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== usual.get(name))
      .flatMap(([name, value]) => [value].flat().map((part) => [name, String(part)])))}`;
  }

  // How many steps were taken on this page to get here.
  get count() { return history.state?.steps ?? 0; }

  /**
   * The letters of one search are one step.
   * @param {Partial<View>} change
   */
  take(change, isTyping = false) {
    const earlier = this.addressOf(this.view);
    this.view = this.show({ ...this.view, ...change });
    const address = this.addressOf(this.view);
    if (address === earlier) return;
    if (isTyping && this.isTyping) history.replaceState(history.state, "", address);
    else history.pushState({ steps: this.count + 1 }, "", address);
    this.isTyping = isTyping;
    this.isGoingBack = false;
  }

  // It never leaves the page. From a view that a link gave, it goes to the opening one.
  undo() {
    if (this.isGoingBack) return;
    this.isGoingBack = this.count > 0;
    if (this.isGoingBack) return history.back();
    this.view = this.show(this.opening);
    history.replaceState(null, "", this.addressOf(this.view));
  }
}
