"""Execute notebooks in full, slow cells too, and store their outputs: `make book`, `make bench`.

With no arguments, this redraws the README's images and runs every notebook but the benchmarks.
"""

import os
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbdev.clean import nbdev_clean

NBS = Path(__file__).resolve().parents[1] / "nbs"


def notebooks():
    """Every notebook of the manual."""
    return sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


def draw_images(folder):
    import bayes_speech as bs
    from bayes_speech.study.figures import figure_9
    from bayes_speech.study.plates import paper_style

    with paper_style():
        figure_9().figure.savefig(folder / "figure_09.png", dpi=150)
    bs.plan("aki", seed=0).move().animate(folder / "aki.gif", slowdown=3)


def execute(path):
    """Run one notebook, and say whether it passed. One that fails is left as it was."""
    notebook, start = nbformat.read(path, as_version=4), time.monotonic()
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    client = NotebookClient(notebook, timeout=None, record_timing=False, coalesce_streams=True)
    try:
        client.execute(cwd=path.parent, env=environment | {"TQDM_DISABLE": "1"})
    except Exception as error:
        print(f"FAILED {path}\n{error}", file=sys.stderr, flush=True)
        return False
    for cell in notebook.cells:
        for output in [o for o in cell.get("outputs", []) if o.get("name") == "stderr"]:
            cell.outputs.remove(output)
            print(f"{path} said, and did not store: {output.text.strip()}", file=sys.stderr)
    nbformat.write(notebook, path)
    nbdev_clean(fname=str(path))
    print(f"{time.monotonic() - start:5.0f} s  {os.path.relpath(path)}", flush=True)
    return True


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    if not Path(os.environ.get("BAYES_SPEECH_REFERENCE") or "unset").is_dir():
        sys.exit("Set BAYES_SPEECH_REFERENCE, or the cells that read it would lose their outputs.")
    os.environ["BAYES_SPEECH_REFERENCE"] = os.path.abspath(os.environ["BAYES_SPEECH_REFERENCE"])
    if not args.paths:
        draw_images(NBS / "images")
    paths = args.paths or [path for path in notebooks() if path.parent.name != "benchmarks"]
    paths.sort(key=lambda path: "#| slow" not in path.read_text(encoding="utf-8"))  # longest first
    with ProcessPoolExecutor(args.workers) as pool:
        passed = dict(zip(paths, pool.map(execute, paths), strict=True))
    if failed := [os.path.relpath(path) for path in paths if not passed[path]]:
        sys.exit(f"{len(failed)} of {len(paths)} notebooks failed: {' '.join(failed)}")
