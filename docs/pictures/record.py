"""Records the README's picture from a replay of the gallery's hopper. It needs Chromium."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import gpcompile

HERE = Path(__file__).parent
HOPPER = HERE.parents[1] / "generated/hopper"
STEPS = range(400, 800, 5)  # of 8 ms each

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    gpcompile.replay(HOPPER, path := Path(folder, "replay.html"))
    flags = ["--disable-background-networking"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
    page = browser.new_page(viewport={"width": 920, "height": 700})
    page.goto(path.as_uri())
    page.add_style_tag(
        content="#stage { height: 250px } #controls, #clock { opacity: 0; height: 0 }"
    )
    frames = []
    for step in STEPS:
        page.locator("#scrub").evaluate("(x, step) => { x.value = step; x.oninput() }", step)
        frames.append(Image.open(io.BytesIO(page.locator("main").screenshot())).convert("RGB"))
palette = frames[0].quantize(96)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
equations = "\n".join(gpcompile.show(HOPPER).equations)  # so that a test can tell when it is stale
first.save(
    HERE / "hopper.gif", save_all=True, append_images=rest, duration=40, loop=0, comment=equations
)
