"""Every reader, on its stored sample with random damage: it works, or it gives one message.

`--hypothesis-profile=thorough` tries 1,000 new cases on each file, and 100 on those in folders.
"""

import re
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.command_line import cli

from gpcompile.api import runs
from gpcompile.api import study as studying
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
    **{f"run/{x}": ON_A_RUN for x in ("config.toml", "history.jsonl")},
    "run/checkpoint.msgpack": ON_A_RUN[1:],  # which a report does not read
    "study/study.json": ("report study",),
    "study/runs/inverted_pendulum/lgp/0/result.json": ("report study",),
}
NUMBERS = [
    *b"0 -0.0 1 2 3 7 -1 0.5 300 1e-50 1e-40 1e9 3e38 -3e38 1e39 1e308 -1e308 1e999".split(),
    *b"nan NaN inf -Infinity null true 2147483648 9223372036854775808".split(),
    *(b"9" * 400, b"9" * 5000),
]
WORDS = [
    *b'"" "x" [] {} [[1]] 2026-01-01 \0 \xff \\ud800 \\u0000 \xe2\x80\xae " , = *a'.split(),
    *b"\xc2\xb2 slide o0 i9 div log ../x x.py:X gymnasium: hopper spring".split(),
    *(b"", b"\n", b"[" * 3000, b"(" * 3000, b"a" * 5000, *NUMBERS),
]
# Each splits a file so that every second piece can be replaced. Many changes to numbers and
# to values still parse, and so reach the code behind the reader.
SPLITTERS = {
    "number": rb"((?<![\w.])-?\d[\d.e+-]*(?!\w))",
    "value": rb'(?<=[:=,] )("[^"\n]*"|[\w.-]+|\[[^][\n]*\])(?![:\w])',
    "word": rb'("[^"\n]*"|[\w.-]+|\n)',
    "line": rb"(.*\n)",
}


@st.composite
def damaged(draw, content):
    rng = draw(st.randoms(use_true_random=True))  # Hypothesis would favour the first places
    for way in rng.choices([*SPLITTERS, "cut", "byte"], (6, 4, 2, 2, 1, 1), k=rng.randint(1, 2)):
        pieces = re.split(SPLITTERS[way], content) if way in SPLITTERS else []
        if len(pieces) < 2:
            place = rng.randint(0, len(content))
            rest = b"" if way == "cut" else rng.randbytes(1) + content[place + 1 :]
            content = content[:place] + rest
            continue
        old = pieces[place := rng.randrange(1, len(pieces), 2)]
        choices = {"number": NUMBERS, "line": [b"", 2 * old]}.get(way)
        new = rng.choice(choices or rng.choice([WORDS, WORDS, pieces[1::2]]))
        pieces[place] = b'"%s"' % new if old[:1] == b'"' != new[:1] and rng.random() < 0.7 else new
        content = b"".join(pieces)
    return content


@pytest.fixture(autouse=True)
def without_long_work(here, monkeypatch, unverified):
    """Learning and studies stop once their settings are accepted, and a run is not verified."""

    def accepted(*arguments):
        raise CheckError("accepted")

    def hanging(*arguments):
        pytest.fail("the command hangs")

    def unless_learning(request, *rest, run=runs.run):
        return (accepted if request.method.command == "learn" else run)(request, *rest)

    monkeypatch.setattr(runs, "run", unless_learning)
    monkeypatch.setattr(studying, "lock_folder", accepted)
    usual = signal.signal(signal.SIGALRM, hanging)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, usual)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_works_or_gets_one_message(here, name):
    # A folder's commands take ten times as long.
    cases = settings().max_examples // (10 if "/" in name else 1)
    clean, worked = (SAMPLES / name).read_bytes(), []

    def statuses(content):
        for path in here.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for sample in (SAMPLES / x for x in {name.partition("/")[0], "genome.npy", "config.yaml"}):
            (shutil.copytree if sample.is_dir() else shutil.copy)(sample, sample.name)
        Path(name).write_bytes(content)
        for line in READERS[name]:
            signal.alarm(PATIENCE)
            result = cli(line.format(name))  # which lets any other exception through
            status = 0 if result.stderr == "Error: accepted\n" else result.exit_code
            assert status == 0 or (status, result.stderr.count("Error: ")) == (2, 1), result.stderr
            yield status

    @settings(max_examples=cases, phases=[Phase.generate])
    @given(damaged(clean))
    def check(content):
        worked.append(not any([*statuses(content)]))

    assert not any(statuses(clean))
    check()
    # Damage that never got past a reader, or that it never noticed, would test only half.
    if "/" not in name:
        assert 0 < sum(worked) < len(worked)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cgp.json", " " * 8_000_001, "larger than the limit"),
        ("cgp.json", '{"a":' * 90_000, "nests too deeply"),
        ("cgp.json", "[" + "[]," * 200_000, "more lists than any policy"),
        ("equations.txt", "slide = " + "i0 ** 16 + " * 4000 + "1", "limit of 50,000 operations"),
        ("equations.txt", "slide = " + "i0 + " * 60_000 + "1", "past the limit"),
        ("equations.txt", "a = b\nb = a\nslide = a", "used before it is defined"),
        ("config.yaml", "a: " + "[" * 50_000, "nests too deeply"),
        ("evolve.toml", "#" * 100_001, "larger than the limit"),
        ("evolve.toml", "a." * 40_000 + "a = 1", "at most 100 parts"),
        ("study.toml", "[" + "1." * 40_000 + "1]", "at most 100 parts"),
        ("study.toml", "tasks = " + "[" * 50_000, "not valid TOML"),
        ("returns.csv", "task,method,seed,return\n" + "a,b,1,2\n" * 20_001, "20,000 rows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_past_a_limit_is_refused(name, content, message):
    Path(name).write_text(content)
    result = cli(READERS[name][0].format(name))
    assert result.exit_code == 2 and message in result.stderr and name in result.stderr
