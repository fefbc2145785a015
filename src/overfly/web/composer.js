// The message box, what goes with a message, and a suggestion for each of the eight tasks.

import { ask } from "./answers.js";
import { byId, h, icon, pixels } from "./dom.js";
import { changed, desk, on } from "./state.js";
import { useTool } from "./tools.js";

function say(question) {
  const { region, start } = desk.view;
  ask(question, "ask", { question, region, start_px: start });
}

function suggestions(view) {
  const { classes } = view.info;
  const inRegion = (task) => (words) => ask(words, task, { region: view.region });
  const commonest = classes.find(({ label }) => label === view.boxes[0]?.label) ?? classes[0];
  return {
    detect: [
      `Find ${classes.length === 1 ? classes[0].plural : "objects"}`,
      (words) => ask(words, "detect"),
    ],
    caption: ["Describe", inRegion("caption")],
    classify: ["Classify", inRegion("classify")],
    vqa: [commonest ? `How many ${commonest.plural}?` : "Is there water?", say],
    relate: ["Relate two", () => useTool("relate")],
    decompose: ["Analyse a region", () => useTool("decompose")],
    plan: ["Plan a flight", () => useTool("plan")],
    decide: ["Action steps", () => useTool("decide")],
  };
}

function showSuggestions() {
  const entries = Object.entries(desk.view ? suggestions(desk.view) : {});
  const holder = byId("suggestions");
  // Buttons that stay keep the keyboard's focus.
  if (holder.children.length !== entries.length)
    holder.replaceChildren(...entries.map(([value]) => h("button", { value })));
  entries.forEach(([task, [words, act]], index) => {
    const button = holder.children[index];
    button.onclick = () => act(words);
    if (button.textContent !== words) button.replaceChildren(icon(task), words);
  });
}

function showContext() {
  const { view } = desk;
  const chips = Object.entries({ region: "In the region", start: "Start at" })
    .filter(([name]) => view?.[name])
    .map(([name, words]) => {
      const onclick = () => {
        view[name] = null;
        changed("marks");
      };
      const properties = { type: "button", title: `Forget the ${name}`, onclick };
      return h("button", properties, icon("close"), `${words} ${pixels(view[name])}`);
    });
  byId("context").replaceChildren(...chips);
}

export function startComposer() {
  const message = byId("message");
  byId("composer").onsubmit = (event) => {
    event.preventDefault();
    if (message.value.trim()) say(message.value.trim());
    message.value = "";
  };
  on(["view"], () => (message.disabled = byId("send").disabled = !desk.view));
  on(["boxes"], showSuggestions);
  on(["marks"], showContext);
}
