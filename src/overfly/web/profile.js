// A flight's heights along the way out, under its ceiling.

import { metres, number, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [360, 116];
const [LEFT, TOP, RIGHT, BOTTOM] = [44, 10, WIDTH - 6, HEIGHT - 18];

export function profile(waypoints, { distances, unit, ceiling_m }) {
  const heights_m = waypoints.map((point) => point.altitude_m);
  const [length, top_m] = [distances.at(-1), Math.max(ceiling_m, ...heights_m)];
  const low_m = Math.min(0, ...heights_m);
  const x = (distance) => LEFT + (distance / (length || 1)) * (RIGHT - LEFT);
  const y = (height_m) => BOTTOM - ((height_m - low_m) / (top_m - low_m)) * (BOTTOM - TOP);
  const corners = heights_m.map((height_m, index) => [x(distances[index]), y(height_m)]);
  const points = [[LEFT, y(0)], ...corners];
  const label = (words, x, y, anchor = "end") =>
    svg("text", { x, y, "text-anchor": anchor }, words);
  const level = (kind, height_m) =>
    svg("line", { class: kind, x1: LEFT, x2: RIGHT, y1: y(height_m), y2: y(height_m) });
  const marked_m = [0, top_m, heights_m[0]].filter(
    (m, i) => i < 2 || Math.min(m, top_m - m) > top_m / 7,
  );
  return svg(
    "svg",
    {
      class: "profile card",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": "Height profile",
    },
    svg("polygon", { points: [...points, [x(length), y(0)]].join(" ") }),
    level("ground", 0),
    level("ceiling", ceiling_m),
    label("ceiling", RIGHT, y(ceiling_m) + 14),
    svg("polyline", { points: points.join(" ") }),
    ...corners.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5 })),
    ...marked_m.map((height_m) => label(`${number(height_m)} m`, LEFT - 7, y(height_m) + 3)),
    label("take-off", LEFT, HEIGHT - 3, "start"),
    label(unit === "m" ? metres(length) : `${number(length)} px`, RIGHT, HEIGHT - 3),
  );
}
