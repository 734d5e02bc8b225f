"""Other libraries are patched in one place, and only in parts that they still have."""

import pkgutil
from pathlib import Path

import gpcompile
from gpcompile.runtime import patching


def test_every_part_exists_and_comes_back():
    paths = {name: x for name, x in patching.PARTS.items() if name not in patching.ADDED}
    originals = list(map(pkgutil.resolve_name, paths.values()))
    for name, path in paths.items():
        if not name.endswith("open"):  # which importing needs
            with patching.patched(**{name: print}):
                assert pkgutil.resolve_name(path) is print
    assert list(map(pkgutil.resolve_name, paths.values())) == originals


def test_no_other_module_patches():
    package = Path(gpcompile.__file__).parent
    files = (x for folder in package.iterdir() for x in folder.rglob("*.py"))
    assert [x.name for x in files if "unittest" in x.read_text()] == ["patching.py"]
