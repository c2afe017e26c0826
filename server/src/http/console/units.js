// Amounts in words.

/** @param {number} amount */
export function bytes(amount) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(amount, 1)) / 10), units.length - 1);
  return `${rounded(amount / 1024 ** power)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds >= 1) return `${rounded(seconds)} s`;
  if (seconds >= 1e-3 || seconds === 0) return `${rounded(seconds * 1e3)} ms`;
  return `${rounded(seconds * 1e6)} µs`;
}

/**
 * @param {number} shown
 * @param {number} total
 */
export function rowCount(shown, total) {
  const all = `${total.toLocaleString("en")} ${total === 1 ? "row" : "rows"}`;
  return shown < total ? `${shown} of ${all}` : all;
}

/** @param {number} amount */
const rounded = (amount) => Number(amount.toFixed(amount < 10 ? 1 : 0));
