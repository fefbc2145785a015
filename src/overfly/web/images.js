// Opening and closing images, their modality, and the strip that switches between them.

import { call, send, upload, url } from "./api.js";
import { byId, dot, h, iconButton, number } from "./dom.js";
import { changed, desk, on, show } from "./state.js";
import { takeTurn } from "./talk.js";
import { View } from "./view.js";

const KINDS = { opt: "Optical", sar: "SAR", ir: "Infrared" };
const HEARTBEAT_MS = 120_000;

const stemOf = (name) => name.toLowerCase().replace(/\.[^.]*$/, "");

function facts({ width_px, height_px, resolution_m, crs }) {
  const scale = resolution_m && `${Number(resolution_m.toPrecision(3))} m per pixel`;
  return [`${number(width_px)} × ${number(height_px)} px`, scale, crs ?? "no place on Earth"]
    .filter(Boolean)
    .join("  ·  ");
}

function introduce(turn, { info }) {
  const classes = info.classes.map(({ plural, colour }) => h("span", {}, dot(colour), plural));
  const doubt = info.modality
    ? info.declined
    : "I cannot tell what kind of image this is. Choose Optical, SAR or Infrared above.";
  const lead = h(
    "span",
    { className: "aside" },
    classes.length ? "I can find" : "I know no class that can be found here.",
  );
  turn.element.append(
    h(
      "div",
      { className: "card" },
      h(
        "p",
        {},
        h("strong", {}, info.image),
        h("span", { className: "aside" }, info.modality && ` · ${KINDS[info.modality]}`),
      ),
      doubt
        ? h("p", { className: "aside" }, doubt)
        : h("p", { className: "found-here" }, lead, ...classes),
    ),
  );
}

function open(fetchInfo) {
  byId("open-menu").hidePopover();
  takeTurn(null, async (turn) => {
    const view = new View(await fetchInfo(turn));
    desk.views.push(view);
    introduce(turn, view);
    show(view);
    if (matchMedia("(pointer: fine)").matches) byId("message").focus();
  });
}

const openDemo = () => open(({ signal }) => call("POST", "images/demo", null, { signal }));

function openFiles(files, { sidecars, max_upload_mb }) {
  const isSidecar = (file) => sidecars.some((end) => file.name.toLowerCase().endsWith(end));
  const images = files.filter((file) => !isSidecar(file));
  images.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  for (const image of images.length ? images : files.slice(0, 1)) {
    const belongs = (file) =>
      file !== image &&
      isSidecar(file) &&
      file.name.toLowerCase().startsWith(`${stemOf(image.name)}.`);
    open((turn) => {
      if (image.size <= max_upload_mb * 1e6) return upload([image, ...files.filter(belongs)], turn);
      throw new Error(
        `${image.name} is over ${number(max_upload_mb)} MB. Serve larger scenes with --folder.`,
      );
    });
  }
}

const mayLose = (view) =>
  !view.hasUnsavedEdits ||
  confirm(`Your corrections to ${view.info.image} have not been downloaded. Discard them?`);

function setModality(modality) {
  const old = desk.view;
  if (modality === old.info.modality || !mayLose(old)) return;
  takeTurn(null, async (turn) => {
    const view = new View(await call("PATCH", old.path, { modality }));
    desk.views = desk.views.map((other) => (other.path === view.path ? view : other));
    introduce(turn, view);
    show(view);
  });
}

function close(view) {
  if (!mayLose(view)) return;
  takeTurn(null, async () => {
    desk.views = desk.views.filter((other) => other !== view);
    if (view === desk.view) show(desk.views.at(-1) ?? null);
    showViews();
    await send("DELETE", view.path);
  });
}

function showViews() {
  const { view, views } = desk;
  byId("welcome").hidden = Boolean(view);
  for (const id of ["map", "rail"]) byId(id).inert = !view;
  byId("image-name").textContent = view?.info.image ?? "";
  byId("image-facts").textContent = view ? facts(view.info) : "";
  byId("modalities").hidden = !view;
  byId("modalities").classList.toggle("wanted", !view?.info.modality);
  for (const button of byId("modalities").children)
    button.ariaPressed = button.value === view?.info.modality;
  const items = views.map((one) => {
    const picture = h("img", {
      src: `${url(one.path)}/thumbnail?as=${one.info.modality}`,
      alt: one.info.image,
    });
    const properties = {
      className: "view",
      title: one.info.image,
      ariaCurrent: one === view,
      onclick: () => show(one),
    };
    return h(
      "li",
      {},
      h("button", properties, picture),
      iconButton("close", `Close ${one.info.image}`, () => close(one)),
    );
  });
  byId("views").replaceChildren(...(views.length > 1 ? items : []));
}

async function fillOpenMenu() {
  const entry = (words, onclick) => h("button", { onclick }, words);
  const closeIt = () => {
    byId("open-menu").hidePopover();
    close(desk.view);
  };
  const always = [
    entry("Images from this computer…", () => byId("files").click()),
    entry("The demo scene", openDemo),
  ];
  byId("open-menu").replaceChildren(
    ...always,
    ...(desk.view ? [entry("Close this image", closeIt)] : []),
  );
  const { names } = await call("GET", "folder").catch(() => ({ names: [] }));
  if (!names.length || !always[0].isConnected) return;
  const offered = names.map((name) =>
    entry(name, () => open(({ signal }) => call("POST", "folder", { name }, { signal }))),
  );
  byId("open-menu").append(h("p", {}, "On the server"), ...offered);
}

function listenForFiles(limits) {
  const take = async (files) => openFiles(files, await limits);
  byId("files").onchange = ({ target }) => {
    take([...target.files]);
    target.value = "";
  };
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", carriesFiles(event));
  };
  document.ondragleave = ({ relatedTarget }) =>
    relatedTarget || document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    take([...event.dataTransfer.files]);
  };
}

/** The server keeps an image while this page asks after it, and deletes it when the page goes. */
function keepUntilLeft() {
  const tellAll = (method) =>
    desk.views.map((view) => send(method, view.path, null, { keepalive: true }).catch(() => {}));
  setInterval(() => tellAll("GET"), HEARTBEAT_MS);
  window.onpagehide = () => tellAll("DELETE");
  window.onpageshow = ({ persisted }) => persisted && location.reload();
  window.onbeforeunload = (event) => {
    if (desk.views.some((view) => view.hasUnsavedEdits)) event.preventDefault();
  };
}

export function startImages() {
  byId("choose").onclick = () => byId("files").click();
  byId("demo").onclick = openDemo;
  byId("open-menu").onbeforetoggle = ({ newState }) => void (newState === "open" && fillOpenMenu());
  for (const button of byId("modalities").children)
    button.onclick = () => setModality(button.value);
  listenForFiles(call("GET", "limits"));
  keepUntilLeft();
  on(["view"], showViews);
  changed("view");
}
