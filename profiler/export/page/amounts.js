// Figures as text, and what all of the page's scripts need. They share one scope, and a user's words reach the page
// only as text nodes.
/* exported addElement, byId, counted, formatAmount, formatChange, formatSeconds, formatShare, isChange, marginOf,
   withCommas */
"use strict";

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @param {Node} parent
 * @param {string} tag
 */
function addElement(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return (unit === 0 ? String(Math.round(value)) : value.toPrecision(3)) + units[unit];
}

/**
 * @param {number} value
 * @param {boolean} isBytes
 */
function formatAmount(value, isBytes) {
  return isBytes
    ? scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"])
    : scaled(value, 1000, ["", "k", "M", "G", "T"]);
}

/**
 * @param {number} change
 * @param {boolean} isBytes
 */
const formatChange = (change, isBytes) => (change >= 0.5 ? "+" : "") + formatAmount(change, isBytes);

/** @param {number} seconds */
function formatSeconds(seconds) {
  if (seconds < 600) return scaled(seconds * 1e9, 1000, [" ns", " µs", " ms", " s"]);
  return seconds < 36000 ? `${(seconds / 60).toPrecision(3)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  const percent = whole === 0 ? 0 : 100 * part / whole;
  if (percent > 0 && percent < 0.1) return "under 0.1%";
  return `${percent.toFixed(Math.abs(percent) < 10 || (percent > 99 && percent < 99.95) ? 1 : 0)}%`;
}

const withCommas = new Intl.NumberFormat("en").format;

/**
 * @param {number} count
 * @param {string} noun
 */
const counted = (count, noun) => `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Half the width of the 95% interval.
 * @param {number} variance
 */
const marginOf = (variance) => 1.96 * Math.sqrt(variance);

/**
 * The same rule as in the text report.
 * @param {number} change
 * @param {number} variance
 */
const isChange = (change, variance) => Math.abs(change) >= Math.max(1.5 * marginOf(variance), 0.5);
