// An answer's words, linked both ways with the boxes that they speak of.

import { byId, coloured, h } from "./dom.js";
import { desk, light, on } from "./state.js";

const BOX = String.raw`\[(?<box>\d+(?:,\s*\d+){3})\]`;
const boxesOf = new WeakMap();

const escaped = (text) => text.replace(/[^\p{L}\p{N} ]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`);

/** Text and links. `follow(boxes)` is called when a link is chosen. */
export function linked(text, view, boxes, follow) {
  const labels = [...new Set(boxes.map((box) => box.label))];
  const labelOf = new Map(labels.flatMap((label) => [[view.classOf(label).plural, label], [label, label]]));
  if (!labels.length) return [text];
  const names = [...labelOf.keys()].sort((a, b) => b.length - a.length).map(escaped).join("|");
  const pattern = `(?<=^- )(?<item>${names})|(?:(?:${names}) )?${BOX}|(?:\\d[\\d,]* )?\\b(?<name>${names})\\b`;
  const parts = [];
  let [end, item] = [0, 0];
  for (const match of text.matchAll(new RegExp(pattern, "gimu"))) {
    const { box, name } = match.groups;
    let meant = boxes.filter((one) => one.label === labelOf.get(name?.toLowerCase()));
    if (box) meant = boxes.filter((one) => isNear(one.xyxy_px, box.split(",")));
    // An answer lists its objects in the order of its boxes.
    if (match.groups.item) meant = boxes.slice(item, ++item);
    if (!meant.length) continue;
    parts.push(text.slice(end, match.index), link(match[0], view, meant, follow));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

const isNear = (xyxy_px, numbers) => xyxy_px.every((edge, side) => Math.abs(edge - numbers[side]) <= 1);

function link(words, view, boxes, follow) {
  const enter = () => view === desk.view && light(boxes);
  const leave = () => light([]);
  const element = h("span", { className: "ref", role: "button", tabIndex: 0 }, words);
  Object.assign(element, { onpointerenter: enter, onfocus: enter, onpointerleave: leave, onblur: leave });
  element.onclick = () => follow(boxes);
  element.onkeydown = ({ key }) => (key === "Enter" || key === " ") && follow(boxes);
  boxesOf.set(element, new Set(boxes));
  return coloured(element, view.colourOf(boxes[0]));
}

export function startWords() {
  on(["focus"], () => {
    const focused = desk.lit.size ? [...desk.lit] : [desk.selected];
    for (const element of byId("log").querySelectorAll(".ref")) {
      element.classList.toggle("lit", focused.every((box) => boxesOf.get(element).has(box)));
    }
  });
}
