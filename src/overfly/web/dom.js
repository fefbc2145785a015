// Making elements, and writing numbers. Every string becomes a text node, never markup.

const SVG = "http://www.w3.org/2000/svg";
const NUMBERS = [0, 1, 2].map(
  (maximumFractionDigits) => new Intl.NumberFormat("en", { maximumFractionDigits }),
);

export const byId = (id) => document.getElementById(id);

/** An element with properties (`onclick`, `className`, `ariaLabel`) and children. */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

/** An SVG element with attributes and children. */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function icon(name) {
  const use = svg("use", { href: `web/icons.svg#${name}` });
  return svg("svg", { class: "icon", "aria-hidden": true }, use);
}

export function iconButton(name, title, onclick) {
  return h("button", { className: "quiet", title, ariaLabel: title, onclick }, icon(name));
}

export function coloured(element, colour) {
  element.style.setProperty("--colour", colour);
  return element;
}

export const dot = (colour) => coloured(h("span", { className: "dot" }), colour);

export const number = (value, digits = 0) => NUMBERS[digits].format(value);

export const metres = (length_m) =>
  length_m >= 1000
    ? `${number(length_m / 1000, 1)} km`
    : `${number(length_m, length_m < 10 ? 2 : 0)} m`;

export const degrees = ([lon, lat]) =>
  `${Math.abs(lat).toFixed(5)}° ${lat < 0 ? "S" : "N"}, ${Math.abs(lon).toFixed(5)}° ${lon < 0 ? "W" : "E"}`;

export const centreOf = ({ xyxy_px: [x1, y1, x2, y2] }) => [(x1 + x2) / 2, (y1 + y2) / 2];

export const pixels = (numbers) => numbers.map(Math.round).join(", ");

/** A function that calls `work` once before the next frame, however often it is called. */
export function oncePerFrame(work) {
  let frame = 0;
  return () => {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      work();
    });
  };
}
