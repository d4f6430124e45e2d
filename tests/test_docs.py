import inspect
import re
import shutil
from operator import attrgetter
from pathlib import Path

import chart
import matplotlib.pyplot as plt
import pytest

import nearkin as nk
from nearkin.cli import main

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
REFERENCE_ROW = re.compile(r"^\| \[`(.+?)`\]\(.+?\) \| (?:`(.+?)` )?\|", re.MULTILINE)


def text(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each relative link or image."""
    for target in re.findall(r"\]\((?!\w+:)(.+?)\)", re.sub(r"`.*?`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def reference():
    """The arguments that the reference gives for each name."""
    return dict(REFERENCE_ROW.findall(text(ROOT / "docs/reference.md")))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(text(page))], ids=attrgetter("name")
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(EXAMPLE.findall(text(page))), names)
    plt.close("all")
    assert "nk" in names


@pytest.mark.parametrize("page", PAGES, ids=attrgetter("name"))
def test_links_and_images_resolve(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_every_page_and_image_is_reached_from_the_readme():
    reached, waiting = set(), {README}
    while waiting:
        reached |= waiting
        pages = [path for path in waiting if path.suffix == ".md"]
        waiting = {path for page in pages for path, _ in links(page)} - reached
    assert {*PAGES, *ROOT.glob("docs/images/*")} - reached == set()


def test_the_reference_lists_the_public_names_and_the_commands(reference, capsys):
    public = set()
    for name in nk.__all__:
        if inspect.ismodule(module := getattr(nk, name)):
            public |= {f"{name}.{member}" for member in module.__all__}
        else:
            public.add(name)
    main(["--help"])
    shown = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    commands = {f"nearkin {name}" for name in re.findall(r"^[│|] ([a-z]+) ", shown, re.MULTILINE)}
    assert set(reference) == public | commands


def test_the_reference_has_the_true_parameters_and_defaults(reference):
    for name, arguments in reference.items():
        if not arguments.startswith("("):
            continue
        stated = eval(f"lambda {arguments[1:-1].removesuffix(', ...')}: None")
        true = inspect.signature(attrgetter(name)(nk)).parameters
        for place, parameter in enumerate(inspect.signature(stated).parameters.values()):
            assert parameter == true[parameter.name].replace(annotation=parameter.empty), name
            assert parameter.kind == parameter.KEYWORD_ONLY or list(true)[place] == parameter.name


def test_the_architecture_names_real_files():
    paths = re.findall(r"`((?:src|cpp|tests)/[\w/.]*)`", text(ROOT / "docs/architecture.md"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_chart_finds_its_jobs_in_the_benchmarks():
    assert len(chart.headlines(text(ROOT / "docs/benchmarks.md"))) == len(chart.HEADLINES)


def test_the_chart_takes_a_low_ratio_from_the_times(monkeypatch):
    monkeypatch.setattr(chart, "HEADLINES", {"fit": "fitting", "read": "reading"})
    page = (
        "| fit | 2 ms | faiss | 7 ms | 3.5x | 1 / 1 |\n| read | 2 s | pandas | 80 ms | 0.0x | - |"
    )
    assert chart.headlines(page) == [(0.04, "reading", "pandas"), (3.5, "fitting", "faiss")]
