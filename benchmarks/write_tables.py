"""Write every table of figures in the README, docs/measurements.md and the gallery's README.

python benchmarks/write_tables.py [--check]

A page marks the place of a table with `<!-- table NAME -->` and `<!-- end -->`. NAME is a file in
benchmarks/results, with a number if the file has several tables, or a key of COMPUTED.
"""

import argparse
import re
import sys
import tomllib

import gallery_tables
import study_tables
from markdown_tables import format_table
from measure import RESULTS, ROOT

PAGES = ("README.md", "docs/measurements.md", "generated/README.md")
PLACE = re.compile(r"(<!-- table (\S+)(?: (\d+))? -->\n).*?(<!-- end -->)", re.DOTALL)
COMPUTED = gallery_tables.TABLES | study_tables.TABLES


def format_result(name: str, number: int) -> str:
    """Return a stored table. The first table of a result also says how it was measured."""
    result = tomllib.loads((RESULTS / f"{name}.toml").read_text())
    table = format_table(result["tables"][number - 1]["rows"])
    machine = f"{result['cores']} core{'s' * (result['cores'] > 1)} of an {result['processor']}"
    method = f"*`{result['command']}`; build {result['build']}; {machine}.*"
    return f"{method}\n\n{table}" if number == 1 else table


def fill_place(place: re.Match) -> str:
    opening, name, number, closing = place.groups()
    if name in COMPUTED:
        text = format_table(COMPUTED[name]())
    else:
        text = format_result(name, int(number or 1))
    return f"{opening}\n{text}\n\n{closing}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a page is out of date")
    options = parser.parse_args()
    for name in PAGES:
        text = (ROOT / name).read_text()
        filled = PLACE.sub(fill_place, text)
        if options.check and filled != text:
            sys.exit(f"{name} is out of date. Run `make tables`.")
        if filled != text:
            (ROOT / name).write_text(filled)


if __name__ == "__main__":
    main()
