// What is on the desk. Each part of the page listens for the changes that it shows.

export const desk = {
  views: [],
  view: null,
  // The boxes under the pointer, be it on the image, the table or the words.
  lit: new Set(),
  selected: null,
  // The corners of the box being drawn.
  sketch: null,
};

const changes = new EventTarget();

/** Announce a change to the `view`, its `boxes` or `marks`, or the `focus`. */
export function changed(...topics) {
  for (const topic of topics) changes.dispatchEvent(new Event(topic));
}

export function on(topics, listener) {
  for (const topic of topics) changes.addEventListener(topic, () => listener());
}

export function show(view) {
  if (view === desk.view) return;
  Object.assign(desk, { view, lit: new Set(), selected: null, sketch: null });
  changed("view", "boxes", "marks", "focus");
}

export function light(boxes) {
  if (boxes.length === desk.lit.size && boxes.every((box) => desk.lit.has(box))) return;
  desk.lit = new Set(boxes);
  changed("focus");
}

export function select(box) {
  desk.selected = box;
  changed("focus");
}
