// Choosing a time, by dragging over a chart or from two lists. Only the moments that the profile kept can be chosen.
/* global byId, formatSeconds */
/* exported TimePicker */

// In pixels. Less is a click.
const SHORTEST_DRAG = 4;

class TimePicker {
  /**
   * @param {Outline} outline
   * @param {(time: {from: number, to: number}) => void} onPick
   */
  constructor({ moments, seconds, lastToDrag }, onPick) {
    this.lastToDrag = Math.max(lastToDrag, 1);
    this.moments = moments;
    this.times = [0, ...moments, Math.max(seconds, ...moments)];
    this.onPick = onPick;
    this.shown = { from: -1, to: Infinity };
    this.plots = moments.length === 0 ? [] : [.../** @type {NodeListOf<SVGRectElement>} */ (document.querySelectorAll("#charts .plot"))];
    this.shades = this.plots.map((plot) => {
      const shade = /** @type {SVGRectElement} */ (plot.cloneNode());
      shade.setAttribute("class", "shade");
      plot.before(shade);
      this.listenTo(plot);
      return shade;
    });
    byId("times").hidden = moments.length === 0;
    const names = ["the start", ...moments.map(formatSeconds), "the end"];
    names.forEach((name, place) => {
      if (place < moments.length) byId("from").append(new Option(name, String(place - 1)));
      if (place > 1) byId("to").append(new Option(name, String(place > moments.length ? Infinity : place - 1)));
    });
    byId("from").onchange = byId("to").onchange = ({ target }) => {
      const from = Number(byId("from").value), to = Number(byId("to").value);
      onPick(from < to ? { from, to } : target === byId("from") ? { from, to: Infinity } : { from: -1, to });
    };
  }

  /** @param {SVGRectElement} plot */
  listenTo(plot) {
    /** @param {PointerEvent} event */
    const timeOf = ({ clientX }) => {
      const { left, width } = plot.getBoundingClientRect();
      return Math.min(Math.max((clientX - left) / width, 0), 1) * Number(plot.dataset.right);
    };
    plot.classList.add("draggable");
    plot.onpointerdown = (down) => {
      if (down.button !== 0) return;
      down.preventDefault();
      plot.setPointerCapture(down.pointerId);
      /** @type {(event: PointerEvent) => [number, number]} */
      const span = (event) => [Math.min(timeOf(down), timeOf(event)), Math.max(timeOf(down), timeOf(event))];
      plot.onpointermove = (event) => this.shade(...span(event));
      plot.onpointerup = plot.onpointercancel = (event) => {
        plot.onpointermove = plot.onpointerup = plot.onpointercancel = null;
        this.show(this.shown);
        if (event.type === "pointerup" && Math.abs(event.clientX - down.clientX) >= SHORTEST_DRAG) this.onPick(this.nearest(...span(event)));
      };
    };
  }

  /**
   * It has two moments at least, as `report` asks.
   * @param {number} start
   * @param {number} end
   */
  nearest(start, end) {
    /** @param {number} seconds */
    const momentNear = (seconds) => this.times.reduce((best, time, place) =>
      Math.abs(time - seconds) < Math.abs(this.times[best] - seconds) ? place : best, 0) - 1;
    const from = Math.min(momentNear(start), this.moments.length - 2, this.lastToDrag - 1);
    const to = Math.max(Math.min(momentNear(end), this.lastToDrag), from + 1, 1);
    return { from, to: to < this.moments.length ? to : Infinity };
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  shade(start, end) {
    this.plots.forEach((plot, index) => {
      const right = Number(plot.dataset.right), pixels = plot.width.baseVal.value / right;
      this.shades[index].x.baseVal.value = plot.x.baseVal.value + Math.min(start, right) * pixels;
      this.shades[index].width.baseVal.value = (Math.min(end, right) - Math.min(start, right)) * pixels;
    });
  }

  /** @param {{from: number, to: number}} time */
  show({ from, to }) {
    this.shown = { from, to };
    const end = this.times[Math.min(to + 1, this.times.length - 1)];
    this.shade(this.times[from + 1], from < 0 && to === Infinity ? 0 : end);
  }
}
