"""export --package"""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command_line import cli

import gpcompile
from gpcompile.compiler.codegen.prototype_listing import listing_of

ROOT = Path(__file__).parents[2]
GALLERY = ROOT / "generated"
PROJECT = """
cmake_minimum_required(VERSION 3.13)
project(robot LANGUAGES CXX)
enable_testing()
add_compile_options(-Wall -Wextra -Werror -ffast-math)
add_subdirectory(furuta)
add_subdirectory(leg)
add_executable(robot main.cpp)
target_link_libraries(robot PRIVATE furuta leg::leg)
add_test(NAME robot COMMAND robot)
"""
MAIN = """
#include <furuta.h>
#include <leg.h>
int main() {
    furuta_state state; furuta_observation reading = {0, 0}; furuta_action command;
    furuta_reset(&state);
    return !(furuta_step_named(&state, &reading, &command) && leg_self_test());
}
"""
FIRMWARE = """
cmake_minimum_required(VERSION 3.13)
project(robot LANGUAGES C)
add_subdirectory(furuta)
add_executable(robot main.c)
target_link_libraries(robot PRIVATE furuta)
"""
FAULTS = """
#include <furuta.h>
int main(void) {
    volatile union { unsigned long bits; float value; } nan = {0x7fc00000};
    furuta_state state; float reading[2] = {0, nan.value}, torque = 1;
    furuta_reset(&state);
    return furuta_step(&state, reading, &torque) || torque != 0 || !furuta_self_test();
}
"""


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


def ctest(source, *options):
    for command in (
        ["cmake", "-S", source, "-B", "build", *options],
        ["cmake", "--build", "build"],
    ):
        subprocess.run(command, check=True, capture_output=True)
    return subprocess.run(["ctest"], cwd="build", capture_output=True, text=True).stdout


@needs("cmake")
def test_the_cmake_package_builds_alone_and_its_test_can_fail(here):
    assert cli("export -o furuta --package cmake", GALLERY / "furuta").exit_code == 0
    assert "0 tests failed out of 1" in ctest("furuta")
    source = Path("furuta/src/furuta.c")
    source.write_text(source.read_text().replace("x - *last;", "*last - x;"))
    assert "1 tests failed out of 1" in ctest("furuta")
    assert cli("export -o furuta --package cmake --check", GALLERY / "furuta").exit_code == 1
    assert "edited" in cli("export -o furuta --package cmake", GALLERY / "furuta").stderr


@needs("cmake", "c++")
def test_two_packages_work_in_a_project_without_c(here):
    gpcompile.export(GALLERY / "furuta", "furuta", package="cmake")
    gpcompile.export(GALLERY / "bipedal_walker", "leg", package="cmake")
    Path("CMakeLists.txt").write_text(PROJECT)
    Path("main.cpp").write_text(MAIN)
    assert "0 tests failed out of 3" in ctest(".", "-DCMAKE_C_COMPILER=/none")


@needs("cmake", "arm-none-eabi-gcc")
def test_the_cmake_package_links_on_bare_metal(here):
    gpcompile.export(GALLERY / "furuta", "furuta", package="cmake")
    Path("CMakeLists.txt").write_text(FIRMWARE)
    Path("main.c").write_text(FAULTS)
    options = ["-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_C_COMPILER=arm-none-eabi-gcc"]
    ctest(".", *options, "-DCMAKE_C_FLAGS=-mcpu=cortex-m0plus -mthumb --specs=nosys.specs")
    assert " T tanhf" in subprocess.check_output(["arm-none-eabi-nm", "build/robot"], text=True)


@needs("gcc", "arm-none-eabi-gcc")
def test_the_arduino_library_keeps_its_checks_under_ofast(here):
    gpcompile.export(GALLERY / "furuta", "furuta", package="arduino")
    Path("main.c").write_text(FAULTS)
    flags = ["-Ofast", "-Wall", "-Werror", "-Ifuruta/src", "furuta/src/furuta.c"]
    cortex = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
    subprocess.run(["arm-none-eabi-gcc", *cortex, *flags, "-c"], check=True)
    subprocess.run(["gcc", *flags, "main.c", "-lm"], check=True)
    assert subprocess.run("./a.out").returncode == 0


@needs("arduino-builder", "simavr")
@pytest.mark.parametrize("name", ["furuta", "bipedal_walker"])
def test_a_sketch_links_for_an_uno_and_the_self_test_passes_there(here, name):
    firmware, library = runpy.run_path(ROOT / "benchmarks/firmware.py"), here / "libraries/law"
    gpcompile.export(GALLERY / name, library, package="arduino")
    flash, ram = firmware["sizes"](firmware["build_sketch"](library, here / "build"))
    assert flash < 32_256 and ram < 300  # the biped's tables alone have over 1,000
    assert firmware["on_avr"](library, listing_of(gpcompile.load_policy(GALLERY / name)))[-1] == 1


@pytest.mark.slow
@needs("arduino-builder", "simavr")
def test_a_sketch_prints_a_log_that_is_read_as_it_is(here):
    firmware, library = runpy.run_path(ROOT / "benchmarks/firmware.py"), here / "libraries/law"
    mapping = ROOT / "examples/ros2/mapping.toml"
    gpcompile.export(GALLERY / "furuta", library, package="arduino", mapping=mapping)
    (sketch,) = library.glob("examples/*/*.ino")
    text = sketch.read_text().replace("prints_log = false", "prints_log = true")
    for sensor in ("0.2 * sin(3e-6 * due)", "-3.1 + 0.1 * cos(7e-6 * due)"):
        text = text.replace("analogRead(A0)", sensor, 1)
    ending = 'if (due - began > 1000000) { Serial.flush(); cli(); SMCR = 1; asm("sleep"); }'
    sketch.write_text(text.replace("due += period;", f"{ending} due += period;"))
    program = firmware["build_sketch"](library, here / "build")
    shown = firmware["run"]("simavr", "-m", "atmega328p", "-f", firmware["HERTZ"], program)
    # simavr shows each line in green, with a dot for each control character.
    Path("serial.txt").write_text("\r\n".join(re.findall(r"\[32m(.*)\.\.\n", shown)))
    found = gpcompile.check(GALLERY / "furuta", log="serial.txt", mapping=mapping)
    assert found.passed and (found.compared, found.estimated, found.period) == (101, 0, 0.01)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-o law --package meson", "unknown package"),
        ("-o law.c --package cmake", "is a folder"),
        ("-o math --package arduino", "cannot be called math"),
        ("-o law --package cmake --target jax", "Leave out --target"),
    ],
)
def test_bad_options_write_nothing(here, line, message):
    result = cli(f"export {line}", GALLERY / "swimmer")
    assert result.exit_code == 2 and message in result.stderr and not list(here.iterdir())


def test_a_folders_name_is_no_code_and_a_persons_own_project_is_kept(here):
    files = gpcompile.export(GALLERY / "swimmer", "a b)${x}", package="cmake").files
    assert "add_library(a_b_x STATIC src/a_b_x.c)" in Path(files[2]).read_text()
    Path("robot").mkdir()
    Path("robot/CMakeLists.txt").write_text("project(robot)")
    assert cli("export -o robot --package cmake", GALLERY / "swimmer").exit_code == 2
    assert [x.name for x in Path("robot").iterdir()] == ["CMakeLists.txt"]
