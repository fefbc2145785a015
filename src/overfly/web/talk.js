// The log of the conversation. One turn runs at a time, shows its progress, and can be stopped.

import { byId, h, number } from "./dom.js";

class Turn {
  #control = new AbortController();
  #what = h("span", {}, "Working");
  #bar = h("progress", { ariaLabel: "Progress" });
  signal = this.#control.signal;
  reply = h("div", { className: "reply" });

  constructor(asked) {
    const stop = h("button", { onclick: () => this.#control.abort() }, "Stop");
    this.working = h("div", { className: "working" }, this.#what, this.#bar, stop);
    const bubble = asked && h("p", { className: "asked" }, asked);
    this.element = h(
      "article",
      { className: "turn", ariaBusy: true },
      bubble,
      this.reply,
      this.working,
    );
  }

  progress({ what, done, total }) {
    const isDone = done >= total;
    this.#what.textContent = isDone ? "Working" : `${what}: ${number((100 * done) / total)}%`;
    if (isDone) this.#bar.removeAttribute("value");
    else this.#bar.value = done / total;
  }

  text(piece) {
    this.reply.append(piece);
    this.scroll();
  }

  /** Keep its end in sight, but never at the cost of its beginning. */
  scroll() {
    this.element.scrollIntoView({ block: "start" });
  }

  end(error) {
    if (error) {
      const stopped = error.name === "AbortError";
      this.element.classList.add(stopped ? "stopped" : "failed");
      this.reply.textContent = stopped
        ? `${this.reply.textContent} [Stopped.]`.trim()
        : error.message;
    }
    this.working.remove();
    this.element.ariaBusy = false;
    if (this.element.textContent) this.scroll();
    else this.element.remove();
  }
}

let queue = Promise.resolve();

/** Run `work(turn)` after the turns before it. Its failure is shown in words, and changes nothing. */
export function takeTurn(asked, work) {
  const turn = new Turn(asked);
  byId("log").append(turn.element);
  turn.scroll();
  queue = queue
    .then(() => turn.signal.throwIfAborted())
    .then(() => work(turn))
    .then(
      () => turn.end(),
      (error) => turn.end(error),
    );
  return queue;
}
