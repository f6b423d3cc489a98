"""The explorer's callbacks, and the same page in JupyterLab in a real browser."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest

from bayes_speech.plant.muscles import MUSCLES
from bayes_speech.study.explorer import explore


@pytest.fixture
def explorer():
    return explore("a")


def test_each_slider_redraws_and_reports_the_tongues_formants(explorer):
    controls, speaker = explorer.controls, explorer.model.speaker
    for name in MUSCLES:
        controls[name].value = controls[name].max
        before = controls["picture"].value
        controls[name].value = controls[name].min
        assert controls["picture"].value != before
        formants = speaker.formants([controls[muscle].value for muscle in MUSCLES])
        assert f"F2 = {formants[1]:.0f} Hz" in controls["reading"].value


def test_planning_controls_replan_and_load_the_chosen_command(explorer):
    controls, pictures = explorer.controls, []
    controls["kappa_m"].value, controls["kappa_s"].value = 0, 0.5
    controls["sequence"].value = "E k"
    expected = explorer.model.plan("ɛk", 100, 0.5, 0, seed=0)
    np.testing.assert_array_equal(explorer.tokens.commands, expected.commands)
    controls["picture"].observe(pictures.append, "value")
    controls["token"].value, controls["segment"].value = 7, 1
    np.testing.assert_array_equal(explorer.posture.commands, expected.commands[7, 1])
    assert len(pictures) == 2
    controls["sequence"].value = "i"
    np.testing.assert_array_equal(explorer.posture.commands, explorer.tokens.commands[7, 0])


@pytest.mark.parametrize("typed", ["", "a" * 50, "<i>x</i>"])
def test_a_bad_sequence_is_explained_as_text_and_keeps_the_plan(explorer, typed):
    tokens = explorer.tokens
    explorer.controls["sequence"].value = typed
    heading, _, reason = explorer.controls["status"].value.partition("</b>")
    assert "Not planned" in heading and "<" not in reason and explorer.tokens is tokens


def test_the_notes_say_which_muscles_are_slack_and_which_postures_are_impossible(explorer):
    controls = explorer.controls
    for name in MUSCLES:
        controls[name].value = controls[name].max
    controls["HYO"].value = controls["HYO"].min + 10
    assert "hyoglossus" in controls["HYO note"].value and "pulls with" in controls["HYO note"].value
    assert "slack" in controls["VER note"].value
    for name in MUSCLES:
        controls[name].value = controls[name].min
    assert not explorer.posture.admissible and "would not choose" in controls["reading"].value


def test_the_ring_stays_on_the_chart(explorer):
    speaker, chart = explorer.model.speaker, explorer._panels._ring.axes
    commands = speaker.bounds[:, 0] + np.ptp(speaker.bounds, axis=1) * np.random.default_rng(
        0
    ).beta(0.4, 0.4, (1500, 6))
    f1, f2, _ = speaker.formants(commands).T
    for values, (high, low) in (f1, chart.get_ylim()), (f2, chart.get_xlim()):
        assert low < values.min() and values.max() < high


@pytest.mark.parametrize(("name", "value"), [("token", 3), ("GGP", 40), ("sequence", "i")])
def test_a_sound_never_stays_beside_another_picture(explorer, name, value):
    controls = explorer.controls
    controls["HYO"].value = controls["HYO"].max
    controls["speak"].click()
    assert "<audio" in controls["speech"].value
    np.testing.assert_array_equal(explorer.posture.commands, explorer.tokens.commands[0, 0])
    controls[name].value = value
    assert controls["speech"].value == ""


def test_an_interrupted_plan_shows_progress_keeps_the_last_and_recovers(explorer, monkeypatch):
    controls, tokens, seen = explorer.controls, explorer.tokens, []

    def interrupted(*_):
        seen.append(controls["status"].value)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(type(explorer.model), "plan", interrupted)
        controls["sequence"].value = "ik"
    assert "<progress>" in seen[0] and explorer.tokens is tokens
    assert "interrupted" in controls["status"].value and "of /a/" in controls["status"].value
    controls["sequence"].value = "ki"
    assert explorer.tokens.sequence == "ki" and "Not planned" not in controls["status"].value


@pytest.fixture
def lab(tmp_path):
    "The address of a notebook that calls `explore`, in a JupyterLab of its own on localhost."
    cell = nbformat.v4.new_code_cell(
        "from bayes_speech.study.explorer import explore\nexplore('a')"
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "try.ipynb")
    folders = ("JUPYTER_RUNTIME", "JUPYTER_CONFIG", "JUPYTERLAB_WORKSPACES", "JUPYTERLAB_SETTINGS")
    private = {f"{name}_DIR": str(tmp_path / name) for name in folders}
    token = secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | private | {"JUPYTER_TOKEN": token}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            record, deadline = tmp_path / "JUPYTER_RUNTIME", time.monotonic() + 60
            while not list(record.glob("jpserver-*.html")):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            url = json.loads(next(record.glob("jpserver-*.json")).read_text())["url"]
            yield f"{url}lab/tree/try.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.mark.skipif(
    not os.environ.get("BAYES_SPEECH_BROWSER"),
    reason="set BAYES_SPEECH_BROWSER to a Chromium executable, such as chromium",
)
def test_in_a_browser(lab, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    flags = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        chromium = shutil.which(os.environ["BAYES_SPEECH_BROWSER"])
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 1400, "height": 1200})
        page.goto(lab)
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Shift+Enter")
        expect(page.get_by_text("100 tokens of /a/")).to_be_visible()

        picture, handles = page.locator("img.widget-image"), page.locator(".noUi-handle")
        before = picture.get_attribute("src")
        handles.first.drag_to(page.locator(".widget-label", has_text="GGP"))
        expect(picture).not_to_have_attribute("src", before)

        page.get_by_label("Sequence").fill("aka")
        page.keyboard.press("Enter")
        expect(page.get_by_text("100 tokens of /aka/")).to_be_visible()
        handles.nth(7).press("ArrowRight")
        expect(page.get_by_text("κM = 1.1")).to_be_visible()

        page.get_by_role("button", name="Speak").click()
        seconds = round(explore("aka").tokens.move().duration, 3)
        expect(page.locator("audio")).to_have_js_property("duration", seconds)
        expect(page.get_by_alt_text("The moving tongue")).to_have_js_property("naturalWidth", 648)
        page.screenshot(path=tmp_path / "explorer.png")
