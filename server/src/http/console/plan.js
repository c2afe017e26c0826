// Draws the JSON of EXPLAIN: a tree for the result and one for each binding. Rows flow upward.

import { element } from "./dom.js";

/** @typedef {{Kind: string, Lattice: string, Flow: string, "Tainted By"?: string[]}} Edge */
/**
 * @typedef {object} Operator
 * @property {number} Id
 * @property {string[]} Steps
 * @property {string} [Method]
 * @property {string} [Point]
 * @property {Edge} [Edge]
 * @property {Operator[]} [Plans]
 */
/**
 * @typedef {object} Plan
 * @property {Operator} [Plan]
 * @property {Operator[]} [Bindings]
 * @property {string} [Verdict]
 * @property {{Name: string, Cause: string, Remedy: string}[]} [Points]
 * @property {string[]} [Hints]
 */
/** @typedef {{text: string, style: string}} Line */
/** @typedef {{x: number, y: number}} Place */
/**
 * An operator with its size, and that of the tree under it.
 * @typedef {object} Box
 * @property {Operator} operator
 * @property {Line[]} lines
 * @property {Line[]} label of its output's edge
 * @property {Box[]} inputs
 * @property {number} width
 * @property {number} height
 * @property {number} stem the height between it and its inputs
 * @property {number} treeWidth
 * @property {number} treeHeight
 */

// In pixels, for the monospaced font of style.css.
const [CHARACTER, LINE, PADDING, GAP, BEND] = [6.7, 15, 8, 16, 24];
// In characters.
const [BOX_COLUMNS, LABEL_COLUMNS] = [40, 26];
const MOST_LINES = 4;

/**
 * @param {Plan} plan
 * @param {Map<number, string>} usage each operator's size and time, by id
 */
export function drawPlan(plan, usage) {
  const roots = [...(plan.Plan ? [plan.Plan] : []), ...(plan.Bindings ?? []).toReversed()];
  const trees = roots.map((root) => measure(root, usage));
  const width = Math.max(0, ...trees.map((tree) => tree.treeWidth));
  const graph = svg("svg", { width, role: "img", "aria-label": "The plan as a graph" });
  let top = 1;
  for (const tree of trees) {
    const y = top + (tree.operator.Edge ? labelHeight(tree) : 0);
    draw(graph, tree, { x: width / 2, y }, { x: width / 2, y: top });
    top = y + tree.treeHeight + 2 * GAP;
  }
  graph.setAttribute("height", String(top - 2 * GAP + PADDING));
  const notes = [
    ...(plan.Points ?? []).map((it) => `${it.Name}: ${it.Cause}\nremedy: ${it.Remedy}`),
    ...(plan.Hints ?? []),
  ];
  const isFree = plan.Verdict === "coordination-free";
  return [
    element("p", isFree ? "verdict free" : "verdict", plan.Verdict ?? ""),
    element("div", "graph", graph),
    ...notes.map((note) => element("p", "report", note)),
  ];
}

/**
 * @param {Operator} operator
 * @param {Map<number, string>} usage
 * @returns {Box}
 */
function measure(operator, usage) {
  const lines = [
    ...operator.Steps.map((step, at) => wrap(step, at === 0 ? "kind" : "")).reverse(),
    wrap(operator.Method ?? "", "method"),
    wrap(usage.get(operator.Id) ?? "", "usage"),
    wrap(operator.Point ?? "", "order"),
  ].flat();
  const label = operator.Edge ? wrap(edgeLabel(operator.Edge), "", LABEL_COLUMNS) : [];
  const inputs = (operator.Plans ?? []).map((input) => measure(input, usage));
  const [width, height] = [textWidth(lines) + 2 * PADDING, lines.length * LINE + PADDING];
  const stem = Math.max(0, ...inputs.map(labelHeight)) + (inputs.length > 1 ? BEND : 0);
  // An edge's label starts at the middle of its box.
  const ownWidth = Math.max(width + GAP, 2 * (textWidth(label) + PADDING));
  const treeWidth = Math.max(ownWidth, totalWidth(inputs));
  const treeHeight = height + Math.max(0, ...inputs.map((input) => stem + input.treeHeight));
  return { operator, lines, label, inputs, width, height, stem, treeWidth, treeHeight };
}

/**
 * @param {SVGElement} graph
 * @param {Box} box
 * @param {Place} top the middle of its upper side
 * @param {Place} reader where its edge ends
 */
function draw(graph, box, top, reader) {
  const { operator, lines, inputs, width, height, stem } = box;
  const { x, y } = top;
  if (reader.y < y) graph.append(drawEdge(box, top, reader));
  const left = x - width / 2;
  const frame = svg("rect", { x: left, y, width, height, rx: 5 });
  const title = svg("title", {}, operator.Steps.join("\n"));
  const style = operator.Point ? "point" : operator.Edge ? "" : "binding";
  graph.append(svg("g", { class: style }, title, frame, ...texts(lines, left + PADDING, y)));
  let next = x - totalWidth(inputs) / 2;
  for (const [at, input] of inputs.entries()) {
    const port = inputs.length > 1 ? left + (width * (at + 0.5)) / inputs.length : x;
    const place = { x: next + input.treeWidth / 2, y: y + height + stem };
    draw(graph, input, place, { x: port, y: y + height });
    next += input.treeWidth;
  }
}

/**
 * @param {Box} box
 * @param {Place} from
 * @param {Place} to
 */
function drawEdge({ operator: { Edge: edge }, label }, from, to) {
  const [labelTop, end] = [from.y - label.length * LINE - PADDING, to.y + (edge ? 7 : 0)];
  const turn = Math.max(labelTop, end);
  const middle = (turn + end) / 2;
  const path = `M${from.x} ${from.y}V${turn}C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${end}`;
  if (!edge) return svg("g", { class: "edge defines" }, svg("path", { d: path }));
  return svg(
    "g",
    { class: `edge ${edge["Tainted By"] ? "tainted" : edge.Flow}` },
    svg("title", {}, `${edge.Kind}: ${edge.Lattice}`),
    svg("path", { d: path }),
    svg("polygon", { points: `${to.x},${to.y} ${to.x - 4},${end} ${to.x + 4},${end}` }),
    ...texts(label, from.x + PADDING, labelTop),
  );
}

/** @param {Edge} edge */
function edgeLabel({ Kind, Lattice, Flow, "Tainted By": taints }) {
  return taints ? "" : `${Kind}: ${Lattice}${Flow === "sealed" ? ", sealed" : ""}`;
}

/** @param {Box} box */
const labelHeight = (box) => Math.max(box.label.length * LINE + PADDING + 7, 24);

/** @param {Box[]} boxes */
const totalWidth = (boxes) => boxes.reduce((sum, box) => sum + box.treeWidth, 0);

/** @param {Line[]} lines */
const textWidth = (lines) => Math.max(0, ...lines.map((line) => line.text.length)) * CHARACTER;

/**
 * Breaks at spaces where it can. What it cuts off shows under the pointer.
 * @param {string} whole
 * @param {string} style
 * @returns {Line[]}
 */
function wrap(whole, style, columns = BOX_COLUMNS) {
  const line = new RegExp(`\\S.{0,${columns - 1}}(?=\\s|$)|\\S{${columns}}`, "gu");
  const pieces = whole.match(line) ?? [];
  const shown = pieces.slice(0, MOST_LINES);
  if (pieces.length > MOST_LINES) shown[MOST_LINES - 1] += "…";
  return shown.map((text) => ({ text, style }));
}

/**
 * @param {Line[]} lines
 * @param {number} x
 * @param {number} top
 */
const texts = (lines, x, top) =>
  lines.map((it, at) => svg("text", { x, y: top + (at + 1) * LINE, class: it.style }, it.text));

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}
