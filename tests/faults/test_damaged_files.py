"""Every reader, on its stored sample with random damage: it works, or it gives one message.

`--hypothesis-profile=thorough` tries 1,000 new cases on each file, and 100 on those in folders.
"""

import re
import shutil
import signal
from pathlib import Path

import pytest
from command_line import cli
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gpcompile.api import learning, runs, studying
from gpcompile.api.compiling import Verification
from gpcompile.compiler.errors import CheckError

SAMPLES = Path(__file__).parents[1] / "compatibility" / "samples"
PATIENCE = 120  # seconds, after which a command counts as hanging
ON_A_POLICY = ("evaluate {} --episodes 2", "show {}", "export {} -o out.c")
ON_A_RUN = ("report run", "evolve inverted_pendulum --resume --out run")
GENOME = "import genome.npy --config config.yaml -o out.json"
# The file to damage, and the commands that read it.
READERS = {
    **{f"{kind}.json": ON_A_POLICY for kind in ("cgp", "lgp", "equations", "prototypes")},
    "equations.txt": ("import {} --task inverted_pendulum -o out.json", "evaluate out.json"),
    "controller.c": ("import {} -o out.json",),
    "genome.npy": (GENOME, "show out.json"),
    "config.yaml": (GENOME, "show out.json"),
    "evolve.toml": ("evolve inverted_pendulum --generations 1 --config {} --out new",),
    "learn.toml": ("learn inverted_pendulum --config {} --out new",),
    "study.toml": ("study {} --out new",),
    "returns.csv": ("report {}",),
    **{f"run/{x}": ON_A_RUN for x in ("config.toml", "history.jsonl", "checkpoint.msgpack")},
    "study/study.json": ("report study",),
    "study/runs/inverted_pendulum/lgp/0/result.json": ("report study",),
}
AWKWARD = [
    *(b"0", b"1", b"2", b"7", b"-1", b"0.5", b"300", b"1e-50", b"1e39", b"1e308", b"1e999"),
    *(b"9223372036854775808", b"9" * 5000, b"nan", b"NaN", b"inf", b"-Infinity", b"null", b"true"),
    *(b"", b'""', b'"x"', b"[]", b"{}", b"[[1]]", b"[" * 3000, b"(" * 3000, b"2026-01-01", b"\0"),
    *(
        b"\xff",
        b"\\ud800",
        b"\\u0000",
        b"\xe2\x80\xae",
        b"\xc2\xb2",
        b'"',
        b",",
        b"\n",
        b"=",
        b"*a",
    ),
    *(b"slide", b"o0", b"i9", b"a" * 5000, b"../x", b"x.py:X", b"gymnasium:"),
]
PIECES = re.compile(rb'("[^"\n]*"|[\w.-]+|\n)')


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 2))):
        way = draw(st.sampled_from(["word"] * 5 + ["swap", "cut", "byte", "line"]))
        dice = draw(st.randoms(use_true_random=True))  # Hypothesis would favour the first places
        pieces = content.splitlines(True) if way == "line" else PIECES.split(content)
        if way in ("cut", "byte") or len(pieces) < 2:
            place = dice.randint(0, len(content))
            rest = dice.randbytes(1) + content[place + 1 :] if way == "byte" else b""
            content = content[:place] + rest
            continue
        if way == "line":
            pieces[dice.randrange(len(pieces))] *= dice.choice([0, 2])
        else:
            place = dice.randrange(1, len(pieces), 2)
            word = dice.choice(AWKWARD if way == "word" else pieces[1::2])
            quoted = pieces[place][:1] == b'"' and dice.random() < 0.5
            pieces[place] = b'"%s"' % word if quoted else word
        content = b"".join(pieces)
    return content


@pytest.fixture(autouse=True)
def without_long_work(here, monkeypatch):
    """Learning and studies stop once their settings are accepted, and a run is not verified."""

    def accepted(*arguments):
        raise CheckError("accepted")

    def hanging(*arguments):
        pytest.fail("the command hangs")

    monkeypatch.setattr(learning, "holding", accepted)
    monkeypatch.setattr(studying, "locked", accepted)
    monkeypatch.setattr(runs, "verify", lambda *_: Verification(True, "", []))
    usual = signal.signal(signal.SIGALRM, hanging)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_works_or_gets_one_message(here, name):
    # A folder's commands take ten times as long.
    cases = settings().max_examples // (10 if "/" in name else 1)

    @settings(max_examples=cases, phases=[Phase.generate])
    @given(damaged((SAMPLES / name).read_bytes()))
    def check(content):
        for path in here.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for sample in {name.partition("/")[0], "genome.npy", "config.yaml"}:
            (shutil.copytree if (SAMPLES / sample).is_dir() else shutil.copy)(
                SAMPLES / sample, sample
            )
        Path(name).write_bytes(content)
        for line in READERS[name]:
            signal.alarm(PATIENCE)
            result = cli(line.format(name))  # which lets any other exception through
            if result.exit_code and result.stderr != "Error: accepted\n":
                assert result.exit_code == 2 and result.stderr.count("Error: ") == 1, result.stderr

    check()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cgp.json", " " * 8_000_001, "larger than the limit"),
        ("cgp.json", '{"a":' * 100_000, "nests too deeply"),
        ("equations.txt", "slide = " + "i0 + " * 60_000 + "1", "past the limit"),
        ("equations.txt", "a = b\nb = a\nslide = a", "Define a name before"),
        ("config.yaml", "a: " + "[" * 50_000, "nests too deeply"),
        ("evolve.toml", "#" * 100_001, "larger than the limit"),
        ("evolve.toml", "a." * 40_000 + "a = 1", "at most 100 parts"),
        ("study.toml", "[" + "1." * 40_000 + "1]", "at most 100 parts"),
        ("study.toml", "tasks = " + "[" * 50_000, "not valid TOML"),
        ("returns.csv", "task,method,seed,return\n" + "a,b,1,2\n" * 50_001, "50,000 rows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_past_a_limit_is_refused(name, content, message):
    Path(name).write_text(content)
    result = cli(READERS[name][0].format(name))
    assert result.exit_code == 2 and message in result.stderr and name in result.stderr
