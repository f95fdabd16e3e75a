// The page's data, and its figures as text. The page's scripts share one scope, and names reach the page only
// as text nodes.
/* exported byId, data, formatAmount, formatChange, formatSeconds, isChange */
"use strict";

/**
 * Each list of numbers has one for each metric. Only a diff has `before`, and there `margins` are the change's.
 * @typedef {{amounts: number[], margins: number[], before?: number[]}} Figures
 * @typedef {{name: string, title: string, isBytes: boolean}} Metric
 * @typedef {Figures & {name: string, place: string, callers: string, size: number, lifetime: number,
 *                      mostlyUnfreed: boolean, crossThread: number}} Spot
 * @typedef {Figures & {functions: number[]}} Stack
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @type {{chosen: number, isDiff: boolean, rows: number, names: string[], files: string[][], metrics: Metric[],
 *         spots: Spot[], stacks: Stack[]}}
 */
const data = JSON.parse(byId("data").textContent || "");

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return (unit === 0 ? value.toFixed(0) : value.toPrecision(3)) + units[unit];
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
const formatChange = (change, isBytes) => (change > 0 ? "+" : "") + formatAmount(change, isBytes);

/** @param {number} seconds */
const formatSeconds = (seconds) => scaled(seconds * 1e9, 1000, [" ns", " µs", " ms", " s"]);

/**
 * The same rule as in the text report.
 * @param {number} change
 * @param {number} margin
 */
const isChange = (change, margin) => Math.abs(change) >= Math.max(1.5 * margin, 0.5);
