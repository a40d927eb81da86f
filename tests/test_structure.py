"""Rules of the source tree and the docs."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from limbforge.gen.targets import TARGETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Lowest first: a room imports only itself and the rooms before it.
LAYERS = {
    "gen": "model ir targets schedulers algorithms program emit hardware search dsl pipeline",
    "verify": "targets contracts trusted report emulate search judge equivalence infer",
}
SHARED = {"gen": {"reading", "templates", "specs"}, "verify": {"reading", "workers"}}


def sources(*folders):
    """The folders that `make` links into limbforge/ count once."""
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.py"))
    return sorted(file for file in files if file.resolve() == file.absolute())


def imports(file):
    """Each module of ours that a file imports, as the parts of its name after `limbforge`."""
    found = set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {tuple(name.split(".")[1:]) for name in found if name.startswith("limbforge.")}


@pytest.mark.parametrize("half", LAYERS)
def test_rooms_import_only_those_below_them(half):
    rooms = LAYERS[half].split()
    for file in sources(half):
        room = file.relative_to(ROOT / half).parts[0].removesuffix(".py")
        below = [] if room == "__init__" else rooms[: rooms.index(room) + 1]
        for package, *inside in imports(file):
            assert inside[0] in below if package == half else package in SHARED[half], file


def test_what_the_halves_share_imports_neither():
    for file in (*sources("limbforge/reading", "templates"), ROOT / "limbforge/workers.py"):
        assert {package for package, *_ in imports(file)} <= {"reading"}, file


def test_no_modules_import_each_other_in_a_circle():
    modules = {file.relative_to(ROOT).with_suffix("").parts: file for file in sources(*LAYERS)}
    graph = {
        module: {known for name in imports(file) for known in (name, name[:-1]) if known in modules}
        for module, file in modules.items()
    }
    assert len([*TopologicalSorter(graph).static_order()]) == len(modules)


def test_few_files_lie_loose():
    assert len([file for half in LAYERS for file in (ROOT / half).glob("*.py")]) <= 10


def test_no_type_name_is_defined_twice():
    places = defaultdict(list)
    for file in sources("gen", "verify", "limbforge", "sike"):
        for node in ast.parse(file.read_text()).body:
            match node:
                case (
                    ast.ClassDef(name=name)
                    | ast.Assign(targets=[ast.Name(id=name)])
                    | ast.AnnAssign(target=ast.Name(id=name))
                ) if re.fullmatch(r"_?[A-Z]\w*[a-z]\w*", name):
                    places[name].append(str(file.relative_to(ROOT)))
    assert {name: files for name, files in places.items() if len(files) > 1} == {}


def test_only_the_records_name_a_target():
    names = {name for name in TARGETS if len(name) > 1}  # "c" is also a letter and a language
    naming = {
        str(file.relative_to(ROOT))
        for file in sources("gen", "verify", "limbforge", "sike")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    }
    assert {file for file in naming if not file.startswith("gen/targets/")} == {"verify/targets.py"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []
