"""Records the README's picture from a replay of the gallery's furuta. It needs Chromium."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import gpcompile

HERE = Path(__file__).parent
POLICY = HERE.parents[1] / "generated/furuta"
STEPS = range(0, 300, 3)  # of 10 ms each

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    gpcompile.replay(POLICY, path := Path(folder, "replay.html"))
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
        frames.append(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"))
palette = frames[0].quantize(96)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
equations = "\n".join(gpcompile.show(POLICY).equations)  # so that a test can tell when it is stale
first.save(
    HERE / "furuta.gif", save_all=True, append_images=rest, duration=30, loop=0, comment=equations
)
