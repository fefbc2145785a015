// The boxes as a sortable table. Only the rows in sight exist, so that thousands stay quick.

import {
  byId,
  centreOf,
  degrees,
  dot,
  h,
  iconButton,
  metres,
  number,
  oncePerFrame,
  pixels,
} from "./dom.js";
import { reveal } from "./map.js";
import { desk, light, on } from "./state.js";
import { pick, remove } from "./tools.js";

const ROW_PX = 30;
const SPARE_ROWS = 8;

const lengthPx = ({ xyxy_px: [x1, y1, x2, y2] }) => Math.max(x2 - x1, y2 - y1);

// For each: what it sorts by, and what it shows.
const COLUMNS = {
  "#": [(box) => box.number, (box) => [box.number]],
  Class: [
    (box) => box.label,
    (box) => [dot(desk.view.colourOf(box)), box.label, box.inland && ", far inland"],
  ],
  Score: [(box) => box.score, (box) => [box.score.toFixed(2)]],
  Length: [
    (box) => box.length_m ?? lengthPx(box),
    (box) => [box.length_m ? metres(box.length_m) : `${number(lengthPx(box))} px`],
  ],
  Position: [
    (box) => box.lonlat?.[1] ?? -centreOf(box)[1],
    (box) => [box.lonlat ? degrees(box.lonlat) : `${pixels(centreOf(box))} px`],
  ],
};

const order = { column: "Score", sign: -1 };
let sorted = [];
let inSight = new Map();
let selected = null;

function sort() {
  const [key] = COLUMNS[order.column];
  sorted = (desk.view?.shown ?? []).sort(
    (a, b) => order.sign * ((key(a) > key(b)) - (key(a) < key(b))),
  );
  for (const cell of byId("columns").children) {
    const direction = order.sign > 0 ? "ascending" : "descending";
    cell.ariaSort = cell.textContent === order.column ? direction : null;
  }
  drawRows();
}

function row(box) {
  const cells = Object.values(COLUMNS).map(([, shown]) => h("td", {}, ...shown(box)));
  const bin = iconButton("close", `Delete ${box.label} ${box.number}`, (event) => {
    event.stopPropagation();
    remove(box);
  });
  bin.tabIndex = -1;
  const onclick = () => {
    reveal([box.xyxy_px]);
    pick(box);
  };
  const ondblclick = () => reveal([box.xyxy_px], true);
  return h(
    "tr",
    { onclick, ondblclick, onpointerenter: () => light([box]) },
    ...cells,
    h("td", {}, bin),
  );
}

function gap(rows) {
  const element = h("tr", { ariaHidden: true });
  element.style.height = `${rows * ROW_PX}px`;
  return element;
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("table");
  const count = Math.ceil(clientHeight / ROW_PX) + 2 * SPARE_ROWS;
  const first = Math.max(
    Math.min(Math.floor(scrollTop / ROW_PX) - SPARE_ROWS, sorted.length - count),
    0,
  );
  inSight = new Map(sorted.slice(first, first + count).map((box) => [box, row(box)]));
  byId("rows").replaceChildren(
    gap(first),
    ...inSight.values(),
    gap(sorted.length - first - inSight.size),
  );
  markRows();
}

function markRows() {
  for (const [box, element] of inSight) {
    element.classList.toggle("lit", desk.lit.has(box));
    element.classList.toggle("selected", box === desk.selected);
  }
}

function followFocus() {
  const index = desk.selected === selected ? -1 : sorted.indexOf(desk.selected);
  selected = desk.selected;
  if (index >= 0) scrollTo(index);
  markRows();
}

function scrollTo(index) {
  const table = byId("table");
  const top = index * ROW_PX;
  table.scrollTop = Math.max(Math.min(table.scrollTop, top), top + 2 * ROW_PX - table.clientHeight);
}

/** Arrows light a row, Enter picks it, and Delete removes it. */
function onKey(event) {
  if (event.target !== byId("table") || !sorted.length) return;
  const box = desk.lit.size === 1 ? [...desk.lit][0] : desk.selected;
  const at = sorted.indexOf(box);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: sorted.length, Delete: at }[
    event.key
  ];
  if (at >= 0 && event.key === "Enter") pick(box);
  if (to === undefined) return;
  event.preventDefault();
  event.stopPropagation();
  if (at >= 0 && event.key === "Delete") remove(box);
  const index = Math.min(Math.max(to, 0), sorted.length - 1);
  light(sorted.slice(index, index + 1));
  reveal([...desk.lit].map((one) => one.xyxy_px));
  scrollTo(index);
}

export function startTable() {
  const heads = Object.keys(COLUMNS).map((column) => {
    const onclick = () => {
      Object.assign(order, { column, sign: column === order.column ? -order.sign : -1 });
      sort();
    };
    return h("th", {}, h("button", { className: "quiet", onclick }, column));
  });
  byId("columns").append(...heads, h("th", { ariaLabel: "Delete" }));
  const redraw = oncePerFrame(drawRows);
  Object.assign(byId("table"), {
    onscroll: redraw,
    onkeydown: onKey,
    onpointerleave: () => light([]),
  });
  new ResizeObserver(redraw).observe(byId("table"));
  on(["boxes"], sort);
  on(["focus"], followFocus);
}
