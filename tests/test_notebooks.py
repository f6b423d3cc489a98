"""The notebooks as they are stored: what a reader meets in JupyterLab and on the site."""

import json
import os
import re
from urllib.parse import unquote

import nbformat
import pytest
import yaml
from book import NBS, execute, notebooks

SCREEN = 45  # lines


def long_cells(path, cells):
    for cell in cells:
        lines = "".join(cell["source"]).splitlines()
        if any(re.match(r"#\| *export", line) for line in lines) and len(lines) > SCREEN:
            yield f"{len(lines)} lines: {next(x for x in lines if not x.startswith(('#', '@')))}"


def noise(path, cells):
    for output in (output for cell in cells for output in cell.get("outputs", [])):
        text = "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))
        if output["output_type"] == "error" or output.get("name") == "stderr":
            yield f"stderr or an error: {text[:60]!r}"
        elif re.search(r"\d%\||\[\d\d:\d\d[<,]|Skipped: set BAYES_SPEECH", text):
            yield f"a progress bar or a skipped cell: {text[:60]!r}"


def dead_links(path, cells):
    """JupyterLab and Quarto name headings differently, so no `#fragment` works in both."""
    texts = [cell["source"] for cell in cells if cell["cell_type"] == "markdown"]
    outputs = (output for cell in cells for output in cell.get("outputs", []))
    texts += [output.get("data", {}).get("text/markdown", "") for output in outputs]
    for text in texts:
        prose = re.sub(r"(?s)(`+|\$+).*?\1", "", "".join(text))
        for link in re.findall(r"""(?:\]\(|\b(?:src|href)=")([^\s)"]+)""", prose):
            if re.match(r"[a-z]+:", link):
                continue
            name, _, fragment = unquote(link).partition("#")
            target = (path.parent / name).resolve()
            if path.suffix == ".md":
                if not target.exists() or (fragment and target.suffix == ".ipynb"):
                    yield link
            elif fragment or not (target.is_file() and target.is_relative_to(NBS)):
                yield link


@pytest.mark.parametrize("check", [long_cells, noise, dead_links])
def test_no_notebook_has(check):
    faults = [
        f"{path.relative_to(NBS)}: {fault}"
        for path in notebooks()
        for fault in check(path, json.loads(path.read_text(encoding="utf-8"))["cells"])
    ]
    assert not faults, "\n" + "\n".join(faults)


def test_the_links_of_the_readme_and_changelog_resolve():
    for path in NBS.parent.glob("*.md"):
        page = {"cell_type": "markdown", "source": path.read_text(encoding="utf-8")}
        assert list(dead_links(path, [page])) == []


def test_the_checks_can_fail():
    links = "[a](cli.ipynb) [b](gone.ipynb) [c](#the-table) [d](cli.ipynb#x) `f[0](x)` [e](plant)"
    bar = {"output_type": "stream", "name": "stdout", "text": " 50%|##  | 1/2 [00:01<00:01]"}
    cells = [
        {"cell_type": "markdown", "source": links},
        {"cell_type": "code", "source": "#| export\n" + "x = 1\n" * SCREEN, "outputs": [bar]},
        {"cell_type": "code", "source": "", "outputs": [bar | {"name": "stderr", "text": "oh"}]},
    ]
    found = [len(list(check(NBS / "x.ipynb", cells))) for check in (long_cells, noise, dead_links)]
    assert found == [1, 2, 4]


def test_numbers_have_no_letters_and_no_twins():
    numbered = [(p.parent, p.stem.split("_")[0]) for p in notebooks() if p.stem[0].isdigit()]
    assert [pair for pair in numbered if not pair[1].isdigit() or numbered.count(pair) > 1] == []


def test_the_sidebar_lists_every_notebook_once():
    def pages(entry):
        if isinstance(entry, str):
            return list(NBS.glob(entry)) or [entry]
        entries = entry if isinstance(entry, list) else [entry["contents"]]
        return [page for each in entries for page in pages(each)]

    site = yaml.safe_load((NBS / "_quarto.yml").read_text(encoding="utf-8"))["website"]
    assert sorted(map(str, pages(site["sidebar"]))) == sorted(map(str, notebooks()))


def test_the_book_runs_slow_cells_drops_stderr_and_keeps_a_failed_notebook(tmp_path):
    def write(*sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)

    path = tmp_path / "page.ipynb"
    write("#| slow\nimport os, sys; print('noise', file=sys.stderr); print(os.listdir())")
    assert execute(path)
    (output,) = nbformat.read(path, as_version=4).cells[0].outputs
    assert output.text == f"{os.listdir(tmp_path)}\n"
    write("print(1)", "assert False")
    before = path.read_bytes()
    assert not execute(path) and path.read_bytes() == before
