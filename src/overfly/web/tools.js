// What a click or a drag on the image does. Enter stands for a click at the centre.

import { ask } from "./answers.js";
import { byId, h, iconButton, pixels } from "./dom.js";
import { map, screenPerPx, toXy } from "./map.js";
import { boxAt } from "./overlay.js";
import { changed, desk, light, on, select } from "./state.js";
import { takeTurn } from "./talk.js";

const LEAST_DRAG_PX = 5;

// `onBox` takes a drawn box, `onPick` an object, and `onPoint` a click that hit no object.
const TOOLS = {
  pointer: { title: "Pan and select", onPick: select, onPoint: () => select(null) },
  decompose: {
    title: "Analyse a region",
    hint: () => "Drag over a region, or click two of its corners.",
    onBox: analyse,
  },
  relate: {
    title: "Relate two objects",
    hint: () =>
      desk.selected ? "Now click the other object." : "Click an object, here or in the table.",
    needsBoxes: true,
    onPick: relate,
  },
  plan: {
    title: "Plan a flight",
    hint: () =>
      desk.view.start ? "Name the target, or click its box." : "Click where the flight starts.",
    form: () => desk.view.start,
    onPoint: setStart,
    onPick: (box, xy) => (desk.view.start || !xy ? aimAt(box) : setStart(xy)),
  },
  decide: {
    title: "Get action steps",
    hint: () =>
      "The open images are the views on the way. A pose is x, y, z in metres, then roll, pitch, yaw.",
    form: () => true,
  },
  draw: {
    title: "Draw a missed box",
    hint: () => "Drag a box around the object. To delete a wrong one, select it and press Delete.",
    form: () => true,
    needsBoxes: true,
    onBox: drawBox,
  },
};

let current = "pointer";
let corner = null;

const field = (form, name) => byId(`${form}-form`).elements[name];

export function useTool(name) {
  const { view } = desk;
  [current, corner, desk.sketch] = [name, null, null];
  if (name !== "pointer") select(null);
  const { onBox, needsBoxes } = TOOLS[name];
  if (needsBoxes && !view.scanned) takeTurn(null, (turn) => view.scan(turn));
  map.dragging[onBox ? "disable" : "enable"]();
  byId("map").classList.toggle("boxing", Boolean(onBox));
  byId("map").classList.toggle("pointing", Boolean(onBox) || name === "plan");
  for (const button of byId("tools").children) button.ariaPressed = button.value === name;
  changed("marks");
  if (name === "decide") field("decide", "start").focus();
  else if (name !== "pointer") byId("map").focus();
}

/** Give an object to the tool in hand. */
export function pick(box, xy = null) {
  (TOOLS[current].onPick ?? select)(box, xy);
}

export function remove(box) {
  const { view } = desk;
  light([]);
  if (view.scanned) return view.remove(box);
  takeTurn(null, async (turn) => {
    await view.scan(turn);
    view.remove(box);
  });
}

function analyse(region) {
  desk.view.region = region.map(Math.round);
  useTool("pointer");
  ask("Analyse this region", "decompose", { region: desk.view.region });
}

function relate(object) {
  const subject = desk.selected;
  select(subject ? null : object);
  if (!subject || subject === object) return;
  useTool("pointer");
  const words = `Relate ${subject.label} #${subject.number} to ${object.label} #${object.number}`;
  ask(words, "relate", { subject: subject.xyxy_px, object: object.xyxy_px });
}

function setStart(xy) {
  desk.view.start = xy.map(Math.round);
  changed("marks");
  setTimeout(() => field("plan", "instruction").focus());
}

function aimAt(box) {
  select(box);
  field("plan", "instruction").value = `Fly to [${pixels(box.xyxy_px)}]`;
}

function drawBox(xyxy_px) {
  const { view } = desk;
  const label = field("draw", "label").value.trim().toLowerCase() || "object";
  takeTurn(null, async (turn) => {
    await view.scan(turn);
    const box = view.draw(
      label,
      xyxy_px.map((edge) => Math.round(edge * 10) / 10),
    );
    if (view === desk.view) select(box);
    await view.sync();
  });
}

function click(xy) {
  const { onBox, onPick, onPoint } = TOOLS[current];
  const box = onPick && boxAt(xy);
  if (corner) finishBox(xy);
  else if (onBox) corner = xy;
  else if (box) onPick(box, xy);
  else onPoint?.(xy);
}

function sketchTo(xy) {
  if (!corner) return;
  desk.sketch = [...corner, ...xy];
  changed("focus");
}

function finishBox(xy) {
  const { width_px, height_px } = desk.view.info;
  const [xs, ys] = [width_px, height_px].map((side, axis) =>
    [corner[axis], xy[axis]].map((edge) => Math.min(Math.max(edge, 0), side)).sort((a, b) => a - b),
  );
  [corner, desk.sketch] = [null, null];
  changed("focus");
  if (xs[1] - xs[0] >= 1 && ys[1] - ys[0] >= 1) TOOLS[current].onBox([xs[0], ys[0], xs[1], ys[1]]);
}

function listenToPointer(element) {
  const xyOf = (event) => toXy(map.mouseEventToLatLng(event));
  element.onpointerdown = (event) => {
    if (!TOOLS[current].onBox || event.button || !event.isPrimary) return;
    element.setPointerCapture(event.pointerId);
    click(xyOf(event));
  };
  element.onpointerup = (event) => {
    const [x, y] = xyOf(event);
    if (corner && Math.hypot(x - corner[0], y - corner[1]) * screenPerPx() > LEAST_DRAG_PX)
      finishBox([x, y]);
  };
  element.onpointermove = (event) => {
    sketchTo(xyOf(event));
    if (event.buttons) return;
    const box = TOOLS[current].onPick && boxAt(xyOf(event));
    element.classList.toggle("over-box", Boolean(box));
    light(box ? [box] : []);
  };
  element.onpointerleave = () => light([]);
  map.on("click", ({ latlng }) => TOOLS[current].onBox || click(toXy(latlng)));
}

function listenToKeys(element) {
  element.addEventListener(
    "keydown",
    ({ key, repeat }) => key === "Enter" && !repeat && click(toXy(map.getCenter())),
  );
  map.on("move", () => element.matches(":focus-visible") && sketchTo(toXy(map.getCenter())));
  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && desk.view) useTool("pointer");
    if ((key === "Delete" || key === "Backspace") && desk.selected && !target.matches("input"))
      remove(desk.selected);
  });
}

function listenToForms() {
  const submitted = (name, handle) =>
    byId(`${name}-form`).addEventListener("submit", (event) => {
      event.preventDefault();
      handle(Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value)));
    });
  submitted("plan", (values) => {
    // The form stays for another try if there is no flight.
    const body = { ...values, start_px: desk.view.start };
    ask(values.instruction, "plan", body, (answer) => answer.declined || useTool("pointer"));
  });
  submitted("decide", (poses) => {
    useTool("pointer");
    const views = desk.views.map((view) => view.info.id);
    ask(`Steps from ${poses.start} to ${poses.end}`, "decide", { ...poses, views });
  });
  submitted("draw", () => byId("map").focus());
}

function showSheet() {
  const { hint, form } = TOOLS[current];
  byId("sheet").hidden = !hint;
  if (hint && byId("hint").textContent !== hint()) byId("hint").textContent = hint();
  for (const element of byId("sheet").querySelectorAll("form")) {
    element.hidden = !(element.id === `${current}-form` && form());
  }
}

function suggestForView() {
  useTool("pointer");
  const labels = desk.view?.info.classes.map((entry) => entry.label) ?? [];
  byId("labels").replaceChildren(...labels.map((value) => h("option", { value })));
  field("draw", "label").value = labels[0] ?? "";
  field("plan", "instruction").value = labels.length ? `Fly to the nearest ${labels[0]}` : "";
}

export function startTools() {
  for (const [value, { title }] of Object.entries(TOOLS)) {
    byId("tools").append(
      Object.assign(
        iconButton(value, title, () => useTool(value)),
        { value },
      ),
    );
  }
  listenToPointer(byId("map"));
  listenToKeys(byId("map"));
  listenToForms();
  on(["marks", "focus"], showSheet);
  on(["view"], suggestForView);
}
