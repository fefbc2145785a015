// An answer's words, linked both ways with the boxes that they speak of.

import { byId, coloured, h } from "./dom.js";
import { desk, light, on } from "./state.js";

const BOX = String.raw`\[(?<box>\d+(?:,\s*\d+){3})\]`;
const boxesOf = new WeakMap();

const escaped = (text) =>
  text.replace(/[^\p{L}\p{N} ]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`);
const isNear = (xyxy_px, numbers) =>
  xyxy_px.every((edge, side) => Math.abs(edge - numbers[side]) <= 1);

/** An element for each line of an answer. `follow(boxes)` is called when a link is chosen. */
export function linkedLines({ answer, task }, view, boxes, follow) {
  const labelOf = new Map(
    boxes.flatMap(({ label }) => [
      [view.classOf(label).plural, label],
      [label, label],
    ]),
  );
  const names =
    [...labelOf.keys()]
      .sort((a, b) => b.length - a.length)
      .map(escaped)
      .join("|") || "(?!)";
  const pattern = new RegExp(
    `(?:(?:${names}) )?${BOX}|(?:(?<count>\\d[\\d,]*) )?\\b(?<name>${names})\\b`,
    "giu",
  );
  let named = 0;

  function meaning({ groups: { box, count, name }, input, index }) {
    if (box) return boxes.filter((one) => isNear(one.xyxy_px, box.split(",")));
    // A flight's one box is its target, not what it counts around that.
    if (count && task === "plan") return [];
    // A list names its objects in the order of their boxes, and a relation its two by turns.
    const isOne = task === "relate" || input.slice(0, index) === "- ";
    const candidates = isOne ? [boxes[named++ % boxes.length]] : boxes;
    return candidates.filter((one) => one.label === labelOf.get(name.toLowerCase()));
  }

  function* pieces(line) {
    let end = 0;
    for (const match of line.matchAll(pattern)) {
      const meant = meaning(match);
      if (!meant.length) continue;
      // A box reads better as its number in the table.
      const words = match[0].replace(/\[.*/, `#${meant[0].number}`);
      yield* [line.slice(end, match.index), link(words, view, meant, follow)];
      end = match.index + match[0].length;
    }
    yield line.slice(end);
  }

  return answer
    .split("\n")
    .map((line) => h("p", { className: /^\s/.test(line) ? "aside" : "" }, ...pieces(line)));
}

function link(words, view, boxes, follow) {
  const enter = () => view === desk.view && light(boxes);
  const leave = () => light([]);
  const element = h("span", { className: "ref", role: "button", tabIndex: 0 }, words);
  Object.assign(element, {
    onpointerenter: enter,
    onfocus: enter,
    onpointerleave: leave,
    onblur: leave,
  });
  element.onclick = () => follow(boxes);
  element.onkeydown = ({ key }) => void ((key === "Enter" || key === " ") && follow(boxes));
  boxesOf.set(element, new Set(boxes));
  return coloured(element, view.colourOf(boxes[0]));
}

export function startWords() {
  on(["focus"], () => {
    const focused = desk.lit.size ? [...desk.lit] : [desk.selected];
    for (const element of byId("log").querySelectorAll(".ref")) {
      element.classList.toggle(
        "lit",
        focused.every((box) => boxesOf.get(element).has(box)),
      );
    }
  });
}
