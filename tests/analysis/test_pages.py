"""The report, the replay and the explanation, in a real browser."""

import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright
from support.command_line import cli
from support.planted import pendulum_policy
from support.rail import PD, REQUIREMENTS, rail
from support.strategies import policy_of

import gpcompile
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.prototypes import Prototype, Prototypes
from gpcompile.runtime import tasks
from gpcompile.runtime.engines import processes

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
GALLERY = Path(__file__).parents[2] / "generated"
HOSTILE = "<script>alert(1)</script>"
WITHOUT_VALUES = "line => [...line.children].map((x) => x.firstChild.textContent).join('')"
pytestmark = [
    pytest.mark.xdist_group("pages"),
    pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser, here):
    """Opens a page, and fails the test on any error, dialog or request that it makes."""
    page, troubles, allowed_urls = browser.new_page(), [], ["data:"]
    page.on("request", lambda x: x.url.startswith(tuple(allowed_urls)) or troubles.append(x))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda trouble: troubles.append(trouble))

    def open_page(name):
        allowed_urls.append(Path(name).absolute().as_uri())
        page.goto(allowed_urls[-1])
        return page

    yield open_page
    page.close()
    assert troubles == []


def picture(page, selector="#stage"):
    return page.locator(selector).evaluate("canvas => canvas.toDataURL()")


def check_it_plays(page):
    page.locator("#clock", has_text="Step").wait_for()
    page.locator("#scrub").fill("0")
    first = picture(page)
    page.click("#play")
    page.locator("#clock", has_text=re.compile(r"Step \d\d")).wait_for()
    assert picture(page) != first
    page.locator("#scrub").fill("0")
    page.wait_for_timeout(100)
    assert picture(page) == first and page.inner_text("#play") == "Play"


def test_a_report_shows_hostile_names_as_text(visit):
    rows = (f"{HOSTILE},{name},{k},{k}\n" for name in (HOSTILE, "=1+1", "$x_$") for k in range(3))
    Path("runs.csv").write_text("task,method,seed,return\n" + "".join(rows))
    assert cli("report runs.csv").exit_code == 0
    page = visit("report.html")
    assert page.locator("script").count() == 0
    for part in ("#returns svg", "#summary table", "#tests table"):
        assert all(name in page.text_content(part) for name in (HOSTILE, "=1+1", "$x_$"))
    with page.expect_download() as download:
        page.click("#summary a")
    assert ",'=1+1,3," in download.value.path().read_text()


def test_a_runs_report_has_its_curves_measures_and_champion(visit):
    run = gpcompile.evolve("inverted_pendulum", "run", preset="paper", generations=20)
    assert cli("report run").exit_code == 0
    page = visit("run/report.html")
    for name in ("returns", "return-by-generation", "size-by-generation", "return-by-size"):
        assert page.locator(f"#{name} svg").is_visible()
    assert "φ" in page.inner_text("#readability") and f"{run.steps:,}" in page.inner_text("#cost")
    assert "20 generations" in page.inner_text("#cost")
    assert "zero-action baseline" in page.text_content("#return-by-time svg")
    # The page wraps a long equation.
    assert "".join(run.equations[-1].split()) in "".join(page.inner_text("#champions pre").split())
    assert page.locator("#champions svg .action").count() == 2  # one is the legend's


def test_a_replay_plays_pauses_and_scrubs(visit):
    policy = gpcompile.load_policy(GALLERY / "inverted_pendulum")
    named = [replace(x, name=HOSTILE, unit=HOSTILE) for x in policy.interface.actions]
    policy = replace(policy, interface=replace(policy.interface, actions=tuple(named)))
    played = gpcompile.replay(policy, "replay.html", seed=3)
    assert (played.steps, played.episode_return) == (1000, 1000)
    page = visit("replay.html")
    check_it_plays(page)
    shown = page.locator(".equation").last.evaluate(WITHOUT_VALUES)
    assert "".join(gpcompile.show(policy).equations[-1].split()) == "".join(shown.split())
    trace = picture(page, "#actions canvas")
    page.locator("#scrub").fill("500")
    assert "20.00 s, return so far 500.0" in page.inner_text("#clock")
    assert picture(page, "#actions canvas") != trace


@pytest.mark.parametrize(
    ("name", "pitch"),
    [("furuta", 0.5), ("balancer", 0.5), ("walker_walk", 0), ("reacher_hard", 1.57)],
)
def test_a_replay_begins_with_a_view_that_shows_the_motion(visit, name, pitch):
    page = visit(GALLERY / name / "replay.html")
    assert page.evaluate("view.pitch") == pytest.approx(pitch, abs=0.01)


@pytest.mark.slow
def test_a_replay_of_prototypes_poses_each_and_marks_the_active_one(visit):
    pytest.importorskip("Box2D")
    assert cli("replay -o replay.html", GALLERY / "bipedal_walker").exit_code == 0
    page = visit("replay.html")
    check_it_plays(page)
    assert len({picture(page, f".card:nth-child({k}) canvas") for k in range(1, 11)}) == 10
    active = set()
    for step in range(100, 160, 10):
        page.locator("#scrub").fill(str(step))
        shares = [int(x.rstrip("%")) for x in page.locator(".card output").all_inner_texts()]
        assert page.inner_text(".active output") == f"{max(shares)}%"
        active.add(page.inner_text(".active").partition(":")[0])
    assert len(active) > 1


@pytest.mark.slow
def test_a_task_of_unknown_physics_is_replayed_from_its_own_pictures(visit):
    rules = (Prototype(1.0, (1.0,), (1.0, 0.0, 0.0)), Prototype(1.0, (-1.0,), (-1.0, 0.0, 0.0)))
    policy = policy_of(
        Prototypes(1.0, (1.0,) * 3, rules), tasks.resolve("gymnasium:Pendulum-v1").interface
    )
    played = gpcompile.replay(policy, "replay.html")
    assert played.episode_return == pytest.approx(gpcompile.evaluate(policy, episodes=1).returns[0])
    page = visit("replay.html")
    check_it_plays(page)
    assert "nearest" in page.inner_text("#rules")


def test_a_task_without_a_picture_still_has_its_traces(visit):
    gpcompile.replay(
        policy_of("o0 = 9 * i0", tasks.resolve("gymnasium:support.gym_toys:Dial-v0").interface),
        "x.html",
    )
    page = visit("x.html")
    page.locator("#scrub").fill("10")
    assert 0 <= float(page.inner_text(".trace output")) <= 6


def test_a_replays_terms_add_up_to_its_action_and_follow_its_observations(visit):
    gpcompile.replay(pendulum_policy(), "replay.html")
    page = visit("replay.html")
    page.locator("#scrub").fill("3")
    terms, (action,), seen = (
        list(map(float, page.locator(f"{x} output").all_inner_texts()))
        for x in (".term", "#actions", "#observations")
    )
    assert len(terms) == len(seen) == 4 and sum(terms) == pytest.approx(action, abs=2e-4)
    assert terms[2] == pytest.approx(2.3456 * seen[1], rel=0.02)
    assert page.locator("#actions .limit").all_inner_texts() == ["1", "-1"]


def test_an_explanation_shows_its_findings_and_hostile_names_as_text(visit):
    policy = replace(pendulum_policy("+ 1e-5 * sin(hinge_angle)"), comments={"slide": HOSTILE})
    seen = [
        replace(x, name=f"i{k}", unit=HOSTILE) for k, x in enumerate(policy.interface.observations)
    ]
    text = "slide = 0.1 * i0 + 2.3 * i1 + 0.2 * i2 + 0.2 * i3 + 1e-5 * sin(i1)"
    policy = replace(
        policy,
        source=Equations((text,)),
        interface=replace(policy.interface, observations=tuple(seen)),
    )
    gpcompile.explain(policy, "page.html", episodes=4)
    page = visit("page.html")
    assert "1e-5 * sin(i1), in slide, is dead" in page.inner_text("#findings")
    assert HOSTILE in page.inner_text("#observations") and HOSTILE in page.inner_text("pre")
    widths = page.locator("#drawing path").evaluate_all(
        "x => x.map((y) => +y.getAttribute('stroke-width'))"
    )
    assert min(widths) < 0.5 and max(widths) > 7 and page.locator("script").count() == 0


@pytest.mark.parametrize("width", [390, 1280])
def test_no_page_is_wider_than_its_window(visit, width):
    Path("runs.csv").write_text("task,method,seed,return\na,b,0,1\na,c,0,2")
    gpcompile.report("runs.csv")
    gpcompile.explain(pendulum_policy(), "page.html", episodes=2)
    for name in ("report.html", "page.html", GALLERY / "quadrotor/replay.html"):
        page = visit(name)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


@pytest.mark.parametrize(("seeds", "too_few"), [(3, True), (4, False)])
def test_a_report_says_when_no_test_could_be_significant(visit, seeds, too_few):
    rows = (f"a,{name},{k},{k + 9 * (name == 'b')}\n" for name in "bc" for k in range(seeds))
    Path("runs.csv").write_text("task,method,seed,return\n" + "".join(rows))
    (test,) = gpcompile.report("runs.csv").comparisons
    assert test.too_few == too_few != test.significant
    assert visit("report.html").locator("#too-few").count() == too_few


def test_a_review_has_its_plots_at_any_width_and_hostile_names_as_text(visit, monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 1)
    policy = rail(PD, "", f'{REQUIREMENTS}"{HOSTILE}" = "abs(slide.qpos) < 0.2"')
    gpcompile.check(policy, "review.html", engine="mujoco", episodes=8)
    page = visit("review.html")
    assert HOSTILE in page.locator("#verdict.failed").inner_text()
    assert page.locator("#table td.FAIL").count() == 2  # that requirement, and whole episodes
    plots = {"#requirements": 3, "#loop": 1, "#worst": 4}
    assert {x: page.locator(f"{x} img").count() for x in plots} == plots
    assert page.evaluate("[...document.images].every((x) => x.naturalWidth > 0)")
    assert "cart.mass" in page.locator("#values").inner_text()
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_a_logs_review_lays_the_log_over_the_simulation(visit, monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 1)
    policy = rail(PD, "", f'{REQUIREMENTS}"{HOSTILE}" = "abs(slide.qpos) < 0.2"')
    gpcompile.evaluate(policy, episodes=1, engine="mujoco", trajectories="a.csv")
    gpcompile.check(policy, "log.html", engine="mujoco", log="a.csv")
    page = visit("log.html")
    assert HOSTILE in page.locator("#verdict.failed").inner_text()
    assert [page.locator(f"{x} img").count() for x in ("#actions", "#overlay")] == [1, 4]
    assert page.evaluate("[...document.images].every((x) => x.naturalWidth > 0)")
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
