// The image as a map of tiles, in pixels, with a scale bar and the pointer's place on Earth.

import * as L from "../leaflet/leaflet-src.esm.js";
import { call, url } from "./api.js";
import { byId, degrees, iconButton, metres, pixels } from "./dom.js";
import { desk, on } from "./state.js";

// Leaflet shows a tile at up to 1.4 times its size. Starting smaller keeps it sharp.
const SHRINK = 0.75;
const CLOSEST_ZOOM = 5;
const SCALE_BAR_PX = 130;

const crs = L.Util.extend({}, L.CRS.Simple, {
  transformation: L.transformation(SHRINK, 0, SHRINK, 0),
});

export const map = L.map("map", {
  crs,
  zoomSnap: 0,
  zoomControl: false,
  attributionControl: false,
  doubleClickZoom: false,
  wheelPxPerZoomLevel: 50,
  keyboardPanDelta: 40,
  minZoom: -20,
}).setView([0, 0], 0);

export const toXy = ({ lat, lng }) => [lng, lat];
export const screenPerPx = () => SHRINK * 2 ** map.getZoom();
const toBounds = ([x1, y1, x2, y2]) => L.latLngBounds([y1, x1], [y2, x2]);
const wholeOf = ({ info }) => toBounds([0, 0, info.width_px, info.height_px]);

let tiles = null;
let isWhole = true;
let resolution_m = null;

/** Bring boxes into sight, moving no more than it takes. */
export function reveal(boxes_px, closeUp = false) {
  if (!boxes_px.length) return;
  const bounds = boxes_px.map(toBounds).reduce((all, one) => all.extend(one));
  const fitting = Math.min(map.getBoundsZoom(bounds.pad(closeUp ? 1.2 : 0.1)), 2);
  const zoom = closeUp ? Math.max(fitting, map.getMinZoom()) : Math.min(fitting, map.getZoom());
  if (closeUp || !map.getBounds().contains(bounds)) map.setView(bounds.getCenter(), zoom);
}

function fit(animate) {
  map.fitBounds(wholeOf(desk.view), {
    animate,
    paddingTopLeft: [byId("rail").getBoundingClientRect().right + 6, 0],
  });
  isWhole = true;
}

function showView() {
  tiles?.remove();
  byId("position").textContent = "";
  if (!desk.view) return;
  const { info, path } = desk.view;
  tiles = L.tileLayer(`${url(path)}/tiles/{level}/{x}/{y}?as=${info.modality}`, {
    level: ({ z }) => Math.abs(z),
    tileSize: info.tile_px * SHRINK,
    bounds: wholeOf(desk.view),
    minZoom: Math.min(-info.top_level - 1, 0),
    minNativeZoom: -info.top_level,
    maxNativeZoom: 0,
    maxZoom: CLOSEST_ZOOM,
    updateWhenZooming: false,
  });
  Object.assign(map.options, { minZoom: tiles.options.minZoom, maxZoom: CLOSEST_ZOOM });
  resolution_m = info.resolution_m;
  fit(false);
  tiles.addTo(map);
  showScale();
}

function showScale() {
  const perScreenPx = (resolution_m ?? 1) / screenPerPx();
  const power = 10 ** Math.floor(Math.log10(SCALE_BAR_PX * perScreenPx));
  const length = power * [5, 2, 1].find((step) => step * power <= SCALE_BAR_PX * perScreenPx);
  byId("scale").style.width = `${length / perScreenPx}px`;
  byId("scale-text").textContent = resolution_m ? metres(length) : `${length} px`;
}

/** A function that asks where a pixel is. While one call is out, only the latest waits. */
function locator(showPlace) {
  let waiting = null;
  let isOut = false;
  return async (latlng) => {
    waiting = toXy(latlng);
    while (waiting && !isOut && desk.view) {
      const [{ view }, xy] = [desk, waiting];
      [waiting, isOut] = [null, true];
      const asked =
        view.info.place &&
        call("GET", `${view.path}/place?x_px=${xy[0].toFixed(2)}&y_px=${xy[1].toFixed(2)}`);
      const place = await Promise.resolve(asked).catch(() => null);
      isOut = false;
      if (view === desk.view) showPlace(xy, place);
    }
  };
}

const followPointer = locator((xy, place) => {
  const where = place?.lonlat ? `${degrees(place.lonlat)}   ` : "";
  byId("position").textContent = `${where}${pixels(xy)} px`;
});

// In an oblique photo, the scale changes from place to place.
const followCentre = locator((_, place) => {
  if (place) resolution_m = place.resolution_m;
  showScale();
});

export function startMap() {
  byId("zoom").append(
    iconButton("plus", "Zoom in", () => map.zoomIn()),
    iconButton("minus", "Zoom out", () => map.zoomOut()),
    iconButton("fit", "Show the whole image", () => fit(true)),
  );
  map.on("mousemove click", ({ latlng }) => followPointer(latlng));
  map.on("dragstart zoomstart keydown", () => (isWhole = false));
  map.on("moveend", () => {
    followCentre(map.getCenter());
    if (!byId("map").matches(":hover:not(:focus-visible)")) followPointer(map.getCenter());
  });
  new ResizeObserver(() => {
    map.invalidateSize();
    if (desk.view && isWhole) fit(false);
  }).observe(byId("map"));
  on(["view"], showView);
}
