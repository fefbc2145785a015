// Putting a task to the server, and showing its answer in the log and on the image.

import { stream } from "./api.js";
import { h } from "./dom.js";
import { flightDownloads } from "./downloads.js";
import { reveal } from "./map.js";
import { profile } from "./profile.js";
import { changed, desk, select, show } from "./state.js";
import { takeTurn } from "./talk.js";
import { linkedLines } from "./words.js";

/** Ask about the image in view. `andThen` gets the answer and its boxes. */
export function ask(words, task, body = {}, andThen = () => {}) {
  const { view } = desk;
  return takeTurn(words, async (turn) => {
    await view.sync();
    const result = await stream(`${view.path}/${task}`, body, turn);
    if (result.scanned) await view.scan(turn);
    const { answer } = result;
    const boxes = view.adopt(answer.detections, result.classes);
    const marks = {
      boxes,
      relations: answer.relations,
      waypoints: answer.waypoints,
      region: body.region,
    };
    if (!view.scanned) view.add(boxes);
    andThen(answer, boxes);
    write(turn, view, result, marks);
    if (!answer.declined && view === desk.view) mark(view, marks);
  });
}

function write(turn, view, { answer, flight }, marks) {
  const follow = (boxes) => {
    if (!desk.views.includes(view)) return;
    mark(view, marks);
    select(boxes.length === 1 ? boxes[0] : null);
    reveal(
      boxes.map((box) => box.xyxy_px),
      boxes.length === 1,
    );
  };
  turn.element.dataset.task = answer.task;
  turn.element.classList.toggle("declined", Boolean(answer.declined));
  turn.reply.replaceChildren(...linkedLines(answer, view, marks.boxes, follow));
  if (desk.views.length > 1 && answer.task !== "decide") {
    turn.element.append(h("p", { className: "aside" }, answer.image));
  }
  if (flight) {
    turn.reply.before(profile(answer.waypoints, flight));
    turn.element.append(flightDownloads(view, flight));
  }
}

function mark(view, marks) {
  show(view);
  view.marks = marks;
  for (const box of marks.boxes) view.hidden.delete(box.label);
  changed("marks", "boxes");
  const route = (marks.waypoints ?? [])
    .filter((point) => point.xy_px)
    .map(({ xy_px }) => [...xy_px, ...xy_px]);
  reveal([...route, ...marks.boxes.map((box) => box.xyxy_px)]);
}
