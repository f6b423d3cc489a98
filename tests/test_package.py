"""The package as a stranger gets it: its wheel, its imports and its command line."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from bayes_speech.cli import main

CHECKOUT = Path(__file__).parents[1]
ROOMS = ["support", "sampling", "plant", "planning", "measurements", "fitting", "study"]


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_imports_go_one_way():
    crossings = set()
    for room in ROOMS:
        for module in (CHECKOUT / "bayes_speech" / room).glob("*.py"):
            for node in ast.walk(ast.parse(module.read_text(encoding="utf-8"))):
                if (
                    isinstance(node, ast.ImportFrom)
                    and node.module
                    and (node.level == 2 or "bayes_speech" in node.module)
                ):
                    crossings.add((room, node.module.removeprefix("bayes_speech.").split(".")[0]))
    assert ("planning", "plant") in crossings
    assert all(ROOMS.index(user) >= ROOMS.index(used) for user, used in crossings)


def test_importing_loads_no_heavy_library():
    loaded = python("import sys, bayes_speech; print(*sys.modules)").split()
    assert "bayes_speech.planning.model" in loaded
    heavy = {
        "pandas",
        "matplotlib",
        "seaborn",
        "arviz",
        "emcee",
        "skfem",
        "scipy.linalg",
        "IPython",
    }
    assert not heavy & set(loaded)


def test_the_wheel_plans_without_the_checkout_or_nbdev(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(CHECKOUT / "bayes_speech", source / "bayes_speech")
    for name in ("setup.py", "settings.ini", "pyproject.toml", "README.md", "MANIFEST.in"):
        shutil.copy(CHECKOUT / name, source)
    python("from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    shutil.rmtree(source)
    before = sorted(site.rglob("*"))

    environment = os.environ | {
        "PYTHONPATH": str(site),
        "PYTHONDONTWRITEBYTECODE": "1",
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "BAYES_SPEECH_REFERENCE": "",
    }
    printed = python(
        "import sys; sys.modules.update(nbdev=None, fastcore=None)\n"
        "from bayes_speech import cli; print(cli.__file__); sys.exit(cli.main(['plan', 'aki']))",
        cwd=tmp_path,
        env=environment,
    )
    assert printed.startswith(str(site)) and "on the real tongue" in printed
    assert (tmp_path / "out" / "aki.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(site.rglob("*")) == before  # nothing is written where it is installed


def test_plan_is_repeatable_and_takes_one_phoneme(tmp_path):
    for folder in ("a", "b"):
        assert main(["plan", "E", "-n", "7", "--out", str(tmp_path / folder)]) == 0
    first, second = (pd.read_csv(tmp_path / folder / "ɛ.csv") for folder in "ab")
    assert len(first) == 7 and first.equals(second)


def test_speak_writes_its_files(tmp_path):
    assert main(["speak", "aki", "--out", str(tmp_path)]) == 0
    assert {"aki.wav", "aki.TextGrid", "aki_ema.csv", "aki.gif"} <= set(os.listdir(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plan", "axi"], "unknown phoneme 'x'"),
        (["plan", ""], "sequence"),
        (["plan", "aki", "--kappa-s", "0"], "kappa_s"),
        (["plan", "aki", "--kappa-m", "nan"], "kappa_m"),
        (["plan", "aki", "-n", "0"], "n must be"),
        (["plan", "aki", "--model", "absent.npz"], "absent.npz"),
        (["speak", "aki", "--hold", "-1"], "hold"),
        (["learn", "--tract-length", "170"], "--tract-length must be"),
        (["learn", "--phonemes", "i", "a"], "give --table too"),
        (["figures", "--only", "12"], "--only must be"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, message, tmp_path, capsys):
    assert main([*arguments, "--out", str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not os.listdir(tmp_path)


def test_a_table_is_explained_in_the_commands_own_options(tmp_path, capsys):
    table = tmp_path / "t.csv"
    table.write_text("vowel,phone,F1,F2,F3\nou,k,300,800,2200\nou,k,310,810,\n")
    learn = ["learn", "--table", str(table), "--out", str(tmp_path)]
    assert main(learn) == 1
    assert capsys.readouterr().err.endswith("pass --label\n")
    assert main([*learn, "--label", "vowel"]) == 1
    assert "pass --labels 'ipa'" in capsys.readouterr().err
    assert main([*learn, "--label", "vowel", "--labels", "ou=u"]) == 1
    warning, error = capsys.readouterr().err.splitlines()
    assert warning == "bayes-speech: t.csv: F3 is missing in 1 row" and "at least 5 rows" in error
