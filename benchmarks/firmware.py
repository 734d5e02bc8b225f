"""What the gallery's controllers cost on microcontrollers, as linked.

python benchmarks/firmware.py [furuta bipedal_walker ..]

It needs arduino-builder with the AVR core, simavr and arm-none-eabi-gcc, as .ci/run installs them.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import gpcompile
from gpcompile.compiler.codegen.prototype_listing import listing_of

GALLERY = Path(__file__).parents[1] / "generated"
HERTZ, CALLS = 16_000_000, 16
AVR = "avr-gcc -mmcu=atmega328p -Os -std=gnu11 -ffunction-sections -fdata-sections"
AVR += " -Wl,--gc-sections"
CORTEX_M4 = (
    "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -std=c99 "
    "-ffunction-sections -fdata-sections -Wl,--gc-sections --specs=nano.specs --specs=nosys.specs"
)
# It paints the free RAM, and sees afterwards how much of that the stack has used.
TIMED = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include "law.h"
extern unsigned char __heap_start;
static const __flash float rows[][LAW_OBSERVATIONS] = {ROWS};
static void put(char c) { while (!(UCSR0A & _BV(UDRE0))) {} UDR0 = c; }
static void digits(unsigned long x) { if (x > 9) digits(x / 10); put('0' + x % 10); }
static void say(unsigned long x) { put('='); digits(x); put('\\n'); }
int main(void) {
    static float observation[LAW_OBSERVATIONS], action[LAW_ACTIONS];
    unsigned char *const top = (unsigned char *)SP, *p;
    unsigned most = 0;
    STATE
    UCSR0B = _BV(TXEN0), TCCR1B = _BV(CS11) | _BV(CS10);
    for (p = &__heap_start; p < top - 2; p++) *(volatile unsigned char *)p = 0xa5;
    for (unsigned r = 0; r < sizeof rows / sizeof *rows; r++) {
        for (int k = 0; k < LAW_OBSERVATIONS; k++) observation[k] = rows[r][k];
        TCNT1 = 0;
        CALL;
        if (TCNT1 > most) most = TCNT1;
    }
    for (p = &__heap_start; *p == 0xa5; p++) {}
    say(64UL * most), say(top - p), say(law_self_test());
    cli(); sleep_enable(); sleep_cpu();
}
"""
LINKED = """
#include "law.h"
float observation[LAW_OBSERVATIONS], action[LAW_ACTIONS];
int main(void) { STATE return CALL; }
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def build_sketch(library, build):
    """The package's example, for an Arduino Uno. Gives the program."""
    (sketch,) = library.glob("examples/*/*.ino")
    build.mkdir()
    run(
        *("arduino-builder", "-compile", "-fqbn", "arduino:avr:uno", "-libraries", library.parent),
        *("-hardware", "/usr/share/arduino-builder", "-hardware", "/usr/share/arduino/hardware"),
        *("-tools", "/usr/bin", "-build-path", build),
        # Debian's core needs a constant that its compiler's C++ headers lack.
        *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__", sketch),
    )
    return build / f"{sketch.name}.elf"


def sizes(program, tool="avr-size"):
    """Bytes of flash, and of RAM besides the stack."""
    text, data, bss = map(int, run(tool, program).splitlines()[1].split()[:3])
    return text + data, data + bss


def compiled(compiler, library, main, listing, call="{}"):
    law_call = (
        "law_step(&state, observation, action)" if listing.cells else "law_act(observation, action)"
    )
    state = "static law_state state; law_reset(&state);" * bool(listing.cells)
    source, program = library.parent / "main.c", library.parent / "main.elf"
    source.write_text(main.replace("STATE", state).replace("CALL", call.format(law_call)))
    run(
        *compiler.split(),
        "-I",
        library / "src",
        source,
        library / "src/law.c",
        "-lm",
        "-o",
        program,
    )
    return program


def on_avr(library, listing):
    """The cycles of the slowest call, the bytes of its stack, and whether the self-test passes."""
    visited = listing.policy.evidence.visited
    rows = np.random.default_rng(0).uniform(visited.low, visited.high, (CALLS, len(visited.low)))
    table = ", ".join(f"{{{', '.join(f'{x:.5e}' for x in row)}}}" for row in rows)
    program = compiled(AVR, library, TIMED.replace("ROWS", table), listing)
    return [
        int(x)
        for x in re.findall(r"=(\d+)", run("simavr", "-m", "atmega328p", "-f", HERTZ, program))
    ]


def added(compiler, tool, library, listing, call):
    """Over a program that calls nothing."""
    whole, empty = (
        sizes(compiled(compiler, library, LINKED, listing, x), tool) for x in (call, "0")
    )
    return whole[0] - empty[0], whole[1] - empty[1]


def row_for(name, folder):
    library, listing = folder / "libraries/law", listing_of(gpcompile.load_policy(GALLERY / name))
    gpcompile.export(listing.policy, library, package="arduino")
    cycles, stack, passed = on_avr(library, listing)
    assert passed, f"the self-test of {name} fails on an AVR"
    everything = "{} && law_in_envelope(observation) && law_self_test()"
    flash, ram = added(AVR, "avr-size", library, listing, "{}")
    sketch = sizes(build_sketch(library, folder / "build"))
    arm = [
        added(CORTEX_M4, "arm-none-eabi-size", library, listing, x)[0] for x in ("{}", everything)
    ]
    cells = listing.operations, flash, ram + stack, f"{1e3 * cycles / HERTZ:.2f}", *sketch, *arm
    return f"| {name} | " + " | ".join(x if isinstance(x, str) else f"{x:,}" for x in cells) + " |"


def main():
    headings = "operations, AVR flash, RAM, ms a call, sketch's flash, its RAM, Cortex-M4 flash"
    headings += ", with its checks"
    print(f"| controller | {headings.replace(', ', ' | ')} |\n" + "| --- " * 9 + "|")
    for name in sys.argv[1:] or ("inverted_pendulum", "furuta", "hopper", "go1", "bipedal_walker"):
        with tempfile.TemporaryDirectory() as folder:
            print(row_for(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
