// Calls to the server. Each failure is an Error whose message is fit to show.

const UNREACHABLE = "Cannot reach Overfly. Check that `overfly serve` is still running.";

export const url = (path) => `${location.origin}${location.pathname}v1/${path}`;

const failure = (body, status) =>
  new Error(body?.error?.message ?? `The server answered ${status}.`);

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
}

export async function send(method, path, body, options = {}) {
  const json = body && {
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(url(path), { method, ...json, ...options }).catch(unreachable);
  if (!response.ok) throw failure(await response.json().catch(() => null), response.status);
  return response;
}

export const call = async (...request) => (await send(...request)).json();

/** The result of a streamed task. `listener` hears of its progress and text, and can abort it. */
export async function stream(path, body, listener) {
  const response = await send("POST", path, body, { signal: listener.signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  let result;
  while (true) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) break;
    const events = (unread + value).split("\n\n");
    unread = events.pop();
    for (const line of events.filter((event) => event.startsWith("data: {"))) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw failure(event);
      if (event.progress) listener.progress(event.progress);
      if (event.text) listener.text(event.text);
      result ??= event.result;
    }
  }
  if (!result) throw new Error(UNREACHABLE);
  return result;
}

/** Open an image. `fetch` cannot tell how much of a file has been sent. */
export function upload(files, listener) {
  const form = new FormData();
  for (const file of files) form.append("image", file);
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.upload.onprogress = ({ loaded, total }) =>
      listener.progress({ what: `Opening ${files[0].name}`, done: loaded, total });
    request.onload = () =>
      request.status === 200
        ? resolve(request.response)
        : reject(failure(request.response, request.status));
    request.onerror = () =>
      reject(new Error(`Cannot send ${files[0].name}. If it is a folder, open the files in it.`));
    request.onabort = () => reject(listener.signal.reason);
    listener.signal.onabort = () => request.abort();
    request.open("POST", url("images"));
    request.send(form);
  });
}

/** Save what the server sends, under the name that it offers. */
export async function download(...request) {
  const response = await send(...request);
  const name = response.headers.get("Content-Disposition").split("''")[1];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
