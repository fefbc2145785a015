// Boxes and routes over the image. The many boxes have one canvas, and what changes often another.

import * as L from "../leaflet/leaflet-src.esm.js";
import { centreOf, h, metres, oncePerFrame } from "./dom.js";
import { map, screenPerPx, toXy } from "./map.js";
import { desk, on } from "./state.js";

const [INK, ACCENT, WHITE] = ["#080b0f", "#62d6e8", "#ffffff"];
const MARGIN = 0.2;
const LEAST_SIDE_PX = 8;
// More boxes than this in sight are drawn thin, at their true size, with no dark edge.
const CROWD = 800;
const MOST_TAGS = 6;

/** A canvas a little larger than the view, which Leaflet pans and zooms between paintings. */
class Sheet {
  constructor(paint) {
    this.canvas = h("canvas");
    this.pen = this.canvas.getContext("2d");
    this.layer = L.svgOverlay(this.canvas, map.getBounds()).addTo(map);
    this.repaint = oncePerFrame(() => {
      this.#clear();
      if (desk.view) paint(this, desk.view);
    });
    map.on("moveend", this.repaint);
    map.on("drag", () => this.layer.getBounds().contains(map.getBounds()) || this.repaint());
  }

  #clear() {
    const bounds = map.getBounds().pad(MARGIN);
    this.covers = [bounds.getSouthWest(), bounds.getNorthEast()].flatMap(toXy);
    this.scale = screenPerPx();
    const [width, height] = this.point(this.covers.slice(2)).map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (width !== this.canvas.width || height !== this.canvas.height)
      Object.assign(this.canvas, { width, height });
    this.pen.reset();
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.layer.setBounds(bounds);
  }

  point([x, y]) {
    return [(x - this.covers[0]) * this.scale, (y - this.covers[1]) * this.scale];
  }

  /** x, y, width and height on the canvas, never too small to see. */
  rect([x1, y1, x2, y2], least = LEAST_SIDE_PX) {
    const width = Math.max(Math.abs(x2 - x1) * this.scale + 2, least);
    const height = Math.max(Math.abs(y2 - y1) * this.scale + 2, least);
    const [x, y] = this.point([(x1 + x2) / 2, (y1 + y2) / 2]);
    return [x - width / 2, y - height / 2, width, height].map(Math.round);
  }

  /** A line over a dark edge, so that it shows on any ground. */
  stroke(trace, colour, lineWidth, dash = []) {
    this.pen.beginPath();
    trace(this.pen);
    this.pen.setLineDash(dash);
    Object.assign(this.pen, {
      strokeStyle: `${INK}99`,
      lineWidth: lineWidth + 2,
      lineJoin: "round",
    }).stroke();
    Object.assign(this.pen, { strokeStyle: colour, lineWidth }).stroke();
  }

  line(points_px, ...style) {
    this.stroke(
      (pen) => {
        for (const xy of points_px) pen.lineTo(...this.point(xy));
      },
      ...style,
    );
  }

  box(xyxy_px, ...style) {
    this.stroke((pen) => pen.rect(...this.rect(xyxy_px)), ...style);
  }

  ring(xy_px, radius, ...style) {
    this.stroke((pen) => pen.arc(...this.point(xy_px), radius, 0, 2 * Math.PI), ...style);
  }

  /** Words centred above a point of the canvas. */
  tag(text, [x, y], colour) {
    const pen = Object.assign(this.pen, {
      font: "500 12px Inter, system-ui, sans-serif",
      textAlign: "center",
    });
    const width = pen.measureText(text).width + 14;
    pen.beginPath();
    pen.roundRect(x - width / 2, y - 26, width, 20, 6);
    Object.assign(pen, { fillStyle: `${INK}e6` }).fill();
    Object.assign(pen, { fillStyle: colour }).fillText(text, x, y - 12);
  }
}

function paintBoxes(sheet, view) {
  const { pen } = sheet;
  const [left, top, right, bottom] = sheet.covers;
  const inSight = view.shown.filter(
    ({ xyxy_px: [x1, y1, x2, y2] }) => x2 > left && y2 > top && x1 < right && y1 < bottom,
  );
  const meant = new Set(view.marks.boxes);
  const isCrowd = inSight.length > CROWD;
  if (isCrowd) pen.translate(0.5, 0.5);
  for (const box of inSight) {
    const rect = sheet.rect(box.xyxy_px, isCrowd ? 0 : LEAST_SIDE_PX);
    pen.globalAlpha = meant.size && !meant.has(box) ? 0.5 : 1;
    if (!isCrowd)
      Object.assign(pen, { strokeStyle: `${INK}88`, lineWidth: 3.5 }).strokeRect(...rect);
    Object.assign(pen, {
      strokeStyle: view.colourOf(box),
      lineWidth: isCrowd ? 1 : 1.6,
    }).strokeRect(...rect);
  }
}

function paintMarks(sheet, view) {
  const { boxes = [], relations = [], waypoints = [] } = view.marks;
  for (const region of [view.region ?? view.marks.region, desk.sketch]) {
    if (region) sheet.box(region, WHITE, 1.5, [6, 5]);
  }
  for (const [from, , to] of relations.slice(0, CROWD)) {
    sheet.line([boxes[from], boxes[to]].map(centreOf), WHITE, 1.2, [3, 4]);
  }
  const route = waypoints.map((point) => point.xy_px).filter(Boolean);
  sheet.line(route, ACCENT, 2.5);
  for (const xy of route) sheet.ring(xy, 2, WHITE, 2);
  if (view.start) {
    sheet.ring(view.start, 7, ACCENT, 2.5);
    const [x, y] = sheet.point(view.start);
    sheet.tag("Start", [x, y + 40], ACCENT);
  }
  paintFocus(sheet, view);
}

function paintFocus(sheet, view) {
  const listed = new Set(view.boxes);
  // An answer may name boxes that are not in the table, such as those of a lower score.
  const extra = (view.marks.boxes ?? []).filter((box) => !listed.has(box));
  for (const box of extra) sheet.box(box.xyxy_px, view.colourOf(box), 1.5, [4, 3]);
  const focused = [...new Set([...desk.lit, desk.selected])].filter(Boolean);
  for (const box of focused.slice(0, CROWD)) sheet.box(box.xyxy_px, WHITE, 2);
  const named = focused.length ? focused : view.marks.boxes?.length <= 2 ? view.marks.boxes : [];
  for (const box of named.length <= MOST_TAGS ? named : []) {
    const [x, y, width] = sheet.rect(box.xyxy_px);
    const facts = [
      `${box.label} #${box.number}`,
      box.score.toFixed(2),
      box.length_m && metres(box.length_m),
    ];
    sheet.tag(facts.filter(Boolean).join(" · "), [x + width / 2, y], view.colourOf(box));
  }
}

/** The smallest box that is shown at a pixel, or within a finger's slip of it. */
export function boxAt([x, y]) {
  const slip = LEAST_SIDE_PX / screenPerPx();
  const miss = ({ xyxy_px: [x1, y1, x2, y2] }) => Math.max(x1 - x, x - x2, y1 - y, y - y2, 0);
  const area = ({ xyxy_px: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);
  const near = desk.view?.shown.filter((box) => miss(box) <= slip) ?? [];
  return near.sort((a, b) => miss(a) - miss(b) || area(a) - area(b))[0] ?? null;
}

export function startOverlay() {
  on(["boxes", "marks"], new Sheet(paintBoxes).repaint);
  on(["boxes", "marks", "focus"], new Sheet(paintMarks).repaint);
}
