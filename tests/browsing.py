"""What a user does on the page, in a real browser."""

from playwright.sync_api import expect

_DESK = "(await import('./web/state.js')).desk"
_ON_SCREEN = """async ([x, y]) => {
  const { map } = await import('./web/map.js');
  const point = map.latLngToContainerPoint([y, x]);
  const frame = map.getContainer().getBoundingClientRect();
  return [point.x + frame.x, point.y + frame.y];
}"""
_PAINTED = """([x1, y1, x2, y2]) => {
  const canvas = document.querySelector('#map canvas'), frame = canvas.getBoundingClientRect();
  const part = [x1 - frame.x, y1 - frame.y, x2 - x1, y2 - y1];
  return canvas.getContext('2d').getImageData(...part).data.some(Boolean);
}"""


class Analyst:
    def __init__(self, page):
        self.page = page
        self.rows = page.locator("#rows tr:has(td)")

    def settle(self):
        """The last turn, once it has ended and the map has stopped moving."""
        expect(self.page.locator(".working")).to_have_count(0, timeout=90_000)
        self.page.evaluate("new Promise((f) => requestAnimationFrame(() => setTimeout(f)))")
        expect(self.page.locator(".leaflet-pan-anim, .leaflet-zoom-anim")).to_have_count(0)
        return self.page.locator(".turn").last

    def open(self, *files):
        turns = self.page.locator(".turn").count()
        self.page.set_input_files("#files", list(files))
        expect(self.page.locator(".turn")).to_have_count(turns + len(files))
        return self.settle()

    def suggest(self, task):
        self.page.click(f"#suggestions [value={task}]")
        return self.settle()

    def say(self, words):
        self.page.fill("#message", words)
        self.page.press("#message", "Enter")
        return self.settle()

    def shown(self):
        return self.page.evaluate(f"async () => {_DESK}.view.shown")

    def at(self, x_px, y_px):
        return self.page.evaluate(_ON_SCREEN, [x_px, y_px])

    def on(self, box):
        x1, y1, x2, y2 = box["xyxy_px"]
        return self.at((x1 + x2) / 2, (y1 + y2) / 2)

    def is_painted(self, box):
        x1, y1, x2, y2 = box["xyxy_px"]
        self.settle()
        return self.page.evaluate(_PAINTED, [*self.at(x1 - 4, y1 - 4), *self.at(x2 + 4, y2 + 4)])

    def drag(self, x1, y1, x2, y2):
        self.page.mouse.move(*self.at(x1, y1))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(x2, y2), steps=2)
        self.page.mouse.up()
        return self.settle()

    def download(self, button, folder):
        with self.page.expect_download() as saving:
            self.page.get_by_role("button", name=button).click()
        path = folder / saving.value.suggested_filename
        saving.value.save_as(path)
        return path
