// The count of what is shown, the class switches and the score slider.

import { ask } from "./answers.js";
import { byId, dot, h, number } from "./dom.js";
import { changed, desk, on, select } from "./state.js";

const FAINTEST = 0.1;

const counted = (boxes) => boxes.filter((box) => !box.inland).length;

function classSwitch(view, label, boxes) {
  const { plural, colour } = view.classOf(label);
  const onclick = () => {
    if (!view.hidden.delete(label)) view.hidden.add(label);
    changed("boxes");
    [...byId("switches").children].find((button) => button.value === label).focus();
  };
  const words = `${number(counted(boxes))} ${counted(boxes) === 1 ? label : plural}`;
  return h(
    "button",
    { value: label, ariaPressed: !view.hidden.has(label), onclick },
    dot(colour),
    words,
  );
}

function showFilters() {
  const { view } = desk;
  byId("objects").hidden =
    !view || !(view.scanned || view.boxes.length) || Boolean(view.info.declined);
  if (byId("objects").hidden) return;
  const { shown, kept } = view;
  if (desk.selected && !shown.includes(desk.selected)) select(null);
  const [count, inland] = [counted(shown), shown.length - counted(shown)];
  byId("total").textContent =
    `${number(count)} ${count === 1 ? "object" : "objects"}` +
    (inland ? `, and ${number(inland)} far inland` : "") +
    (view.scanned ? "" : " so far");
  const labels = [...new Set(view.boxes.map((box) => box.label))];
  byId("switches").replaceChildren(
    ...labels.map((label) =>
      classSwitch(
        view,
        label,
        kept.filter((box) => box.label === label),
      ),
    ),
  );
  // Below the lowest score there is, the slider would promise boxes that were never kept.
  const lowest = view.boxes.reduce((least, box) => Math.min(least, box.score), 0.99);
  byId("score").min = Math.floor(lowest * 100) / 100;
  byId("score").value = view.minScore;
  byId("score-text").textContent = `≥ ${byId("score").valueAsNumber.toFixed(2)}`;
  byId("threshold").hidden = !view.boxes.length;
  byId("undo").hidden = !view.deleted.length;
  byId("fainter").hidden = view.hasFainter || !view.scanned || view.info.paper;
}

function lookForFainter() {
  const { view } = desk;
  ask(
    `Find all that scores ${FAINTEST.toFixed(2)} or more`,
    "detect",
    { min_score: FAINTEST },
    (_, boxes) => {
      Object.assign(view, { hasFainter: true, minScore: 0 });
      view.add(boxes);
    },
  );
}

export function startFilters() {
  byId("score").oninput = ({ target }) => {
    desk.view.minScore = target.valueAsNumber;
    changed("boxes");
  };
  byId("fainter").onclick = lookForFainter;
  byId("undo").onclick = () => desk.view.undoRemove();
  byId("fold").onclick = () => {
    byId("table").hidden = !byId("table").hidden;
    byId("fold").ariaExpanded = !byId("table").hidden;
  };
  on(["boxes"], showFilters);
}
