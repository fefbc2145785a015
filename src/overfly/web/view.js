// One open image: its boxes, the user's corrections and filters, and what is marked on it.

import { call, stream } from "./api.js";
import { changed } from "./state.js";

const keyOf = (row) => `${row.label}|${row.xyxy_px}`;
const asSent = ({ label, score, xyxy_px, inland }) => ({ label, score, xyxy_px, inland });

export class View {
  boxes = [];
  // Whether `boxes` are those of the whole image, on which the server's counts rest.
  scanned = false;
  deleted = [];
  hidden = new Set();
  minScore = 0;
  hasFainter = false;
  hasUnsavedEdits = false;
  // What the latest answer points at: `boxes`, `relations`, `waypoints` and a `region`.
  marks = {};
  region = null;
  start = null;
  #classes = new Map();
  #known = new Map();
  #onServer = [];
  #syncing = Promise.resolve();

  constructor(info) {
    this.info = info;
    this.path = `images/${info.id}`;
    this.adopt([], info.classes);
  }

  /** The boxes that answers count. */
  get kept() {
    return this.boxes.filter((box) => box.score >= this.minScore);
  }

  get shown() {
    return this.kept.filter((box) => !this.hidden.has(box.label));
  }

  get shownAsSent() {
    return { boxes: this.shown.map(asSent) };
  }

  classOf(label) {
    return this.#classes.get(label) ?? { label, plural: label, colour: "#ffffff" };
  }

  colourOf(box) {
    return box.inland ? this.info.inland_colour : this.classOf(box.label).colour;
  }

  /** One object for each box, however many answers name it. */
  adopt(rows = [], classes = []) {
    for (const entry of classes) this.#classes.set(entry.label, entry);
    return rows.map((row) => {
      const key = keyOf(row);
      if (!this.#known.has(key)) this.#known.set(key, { ...row, number: this.#known.size + 1 });
      return this.#known.get(key);
    });
  }

  /** Have the boxes of the whole image. */
  async scan(listener) {
    if (this.scanned) return;
    const { boxes, classes } = await stream(`${this.path}/boxes`, null, listener);
    this.boxes = this.#onServer = this.adopt(boxes, classes);
    this.scanned = true;
    changed("boxes");
  }

  /** Add the boxes that are new, and were not deleted. */
  add(boxes) {
    const seen = new Set([...this.boxes, ...this.deleted]);
    this.boxes = [...this.boxes, ...boxes.filter((box) => !seen.has(box))];
    changed("boxes");
  }

  draw(label, xyxy_px) {
    const [box] = this.adopt([{ label, score: 1, xyxy_px }]);
    this.hidden.delete(label);
    this.#edit([...new Set([...this.boxes, box])]);
    return box;
  }

  remove(box) {
    this.deleted.push(box);
    this.#edit(this.boxes.filter((other) => other !== box));
  }

  undoRemove() {
    this.#edit([...new Set([...this.boxes, this.deleted.pop()])]);
  }

  /** Tell the server of corrections and of the score's floor, so that words and map agree. */
  sync() {
    const send = async () => {
      const kept = this.kept;
      const same =
        kept.length === this.#onServer.length && kept.every((box, i) => box === this.#onServer[i]);
      if (same || !this.scanned) return;
      const { boxes, classes } = await call("PUT", `${this.path}/boxes`, {
        boxes: kept.map(asSent),
      });
      // The server has measured and placed the boxes that were drawn.
      this.adopt([], classes);
      for (const [index, row] of boxes.entries()) Object.assign(kept[index], row);
      this.#onServer = kept;
      changed("boxes");
    };
    this.#syncing = this.#syncing.then(send, send);
    return this.#syncing;
  }

  #edit(boxes) {
    Object.assign(this, { boxes, marks: {}, hasUnsavedEdits: true });
    changed("boxes", "marks");
  }
}
