// Files of the boxes that are shown, and of a flight.

import { download } from "./api.js";
import { byId, h, icon } from "./dom.js";
import { desk, on } from "./state.js";
import { takeTurn } from "./talk.js";

// Each with whether it needs a place on Earth.
const OBJECT_FILES = [
  ["geojson", "GeoJSON", true],
  ["gpkg", "GeoPackage", true],
  ["kml", "Google Earth", true],
  ["csv", "Table", false],
  ["png", "Picture with boxes", false],
  ["json", "Labels for overfly finetune", false],
];
const FLIGHT_FILES = [
  ["plan", "QGroundControl", true],
  ["waypoints", "Mission Planner", true],
  ["geojson", "GeoJSON", true],
  ["kml", "KML", true],
  ["png", "Picture", false],
];

const possible = (files, view) =>
  files.filter(([, , needsPlace]) => view.info.place || !needsPlace);

export function flightDownloads(view, flight) {
  const buttons = possible(FLIGHT_FILES, view).map(([kind, name]) => {
    const path = `${view.path}/flights/${flight.id}.${kind}`;
    const onclick = () => takeTurn(null, ({ signal }) => download("GET", path, null, { signal }));
    return h("button", { onclick }, icon("download"), name);
  });
  return h(
    "div",
    { className: "actions", role: "group", ariaLabel: "Download the flight" },
    ...buttons,
  );
}

function saveObjects(view, kind) {
  byId("download-menu").hidePopover();
  takeTurn(null, async (turn) => {
    // Labels say that the rest of the image is empty, so all of it must have been searched.
    if (kind === "json" || !view.boxes.length) await view.scan(turn);
    await download("POST", `${view.path}/objects.${kind}`, view.shownAsSent, {
      signal: turn.signal,
    });
    if (kind !== "png") view.hasUnsavedEdits = false;
  });
}

export function startDownloads() {
  on(["view"], () => {
    const { view } = desk;
    byId("download-button").disabled = !view?.info.classes.length;
    if (!view) return;
    const buttons = possible(OBJECT_FILES, view).map(([kind, name]) =>
      h("button", { onclick: () => saveObjects(view, kind) }, name, h("small", {}, `.${kind}`)),
    );
    byId("download-menu").replaceChildren(h("p", {}, "The boxes that are shown"), ...buttons);
  });
}
