"""The page, as text and in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from debias_jax.scoring.page import write_page
from debias_jax.scoring.partitions import Mentions
from debias_jax.scoring.report import Outcome, scores

HOSTILE = "</script><img src=x onerror=document.title=1>'\"&amp;"

# Works the filters as a user does, and leaves what was listed after each step in the page.
DRIVER = """<script>
const controls = document.getElementById("filters").elements, seen = {};
const look = (step) => seen[step] = [
  [...document.querySelectorAll("#list li")].filter((li) => li.checkVisibility()).length,
  document.getElementById("shown").textContent,
];
const pick = (name, text) => {
  const control = controls.namedItem(name);
  control.value = control.options ? [...control.options].find((o) => o.text == text).value : text;
  control.dispatchEvent(new Event("input", { bubbles: true }));
};
const clear = () => document.querySelector("[type=reset]").click();
look("start");
pick("kind", "Missed"); look("kind");
pick("partition", "Unseen"); look("kind and partition");
pick("length", "2"); look("and length");
clear(); look("cleared");
pick("predicted", TYPE); look("type");
clear(); pick("search", " NOKIA "); look("search");
pick("search", "gold.txt:20"); look("line");
pick("search", "gold"); look("no such text");
[...document.querySelectorAll("#confusion a")].at(-1).click(); look("cell");
seen.images = [...document.images].map((image) => image.src.slice(0, 18));
seen.marks = [...document.querySelectorAll("#list li:last-child mark")].map(
  (mark) => [mark.className, mark.textContent]);
document.body.innerHTML = "<pre id=seen></pre>";
document.getElementById("seen").textContent = JSON.stringify(seen);
</script>"""


@pytest.fixture
def written(tmp_path):
    def write(outcome):
        report = {"convention": "lenient", "boundaries_only": False, "records": len(outcome.gold)}
        with (tmp_path / "page.html").open("w", encoding="utf-8") as stream:
            write_page(stream, report | scores(outcome), outcome, {"Gold": HOSTILE})
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return write


@pytest.fixture
def outcome(marked):
    pairs = [
        *[("see [Oslo](LOC)", "see Oslo")] * 2000,
        ("see [Rome](LOC) and [San José](LOC)", "see Rome and San José"),
        (f"[Nokia](ORG) {HOSTILE}\x1b\ud800", f"[Nokia](LOC) {HOSTILE}\x1b\ud800"),
        ("one two three", f"[one]({HOSTILE}) two [three](PER)"),
        ("ask [Ada Lind](PER) now", "ask Ada [Lind now](PER)"),
    ]
    gold, predicted = (
        [marked(pair[side], origin=f"gold.txt:{n}") for n, pair in enumerate(pairs, 1)]
        for side in (0, 1)
    )
    return Outcome(gold, predicted, Mentions.from_records(gold[:1]))


def test_page_holds_every_error_as_text_and_fetches_nothing(written, outcome):
    page = written(outcome)
    assert page.count("<li ") == 2006
    assert "<img src=x" not in page
    assert page.count("</script>") == 1
    assert rf"{HOSTILE}\x1b\ud800" in html.unescape(page)
    targets = re.findall(r'(?:src|href)="(.{5})', page)
    assert set(targets) == {"data:", "#erro"}


def test_an_error_is_shown_in_its_own_sentence(written, marked):
    text = "It rained.\nWe flew to [Oslo](LOC) today. Then we left. " + "very " * 200 + "[far](LOC)"
    page = written(Outcome([marked(text)], [marked(text).with_entities(())]))
    first, second = (re.sub("<.*?>", "", p) for p in re.findall('<p class="sentence".*', page))
    assert first.strip() == "We flew to Oslo today."
    assert second.startswith("…")
    assert second.endswith("very far")


def test_a_page_with_no_entity(written, marked):
    assert "of 0 errors" in written(Outcome([marked("hello")], [marked("hello")]))


def test_filters_in_a_browser(written, outcome, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("there is no chromium on PATH to open the page in")
    driver = DRIVER.replace("TYPE", json.dumps(HOSTILE).replace("<", r"\u003c"))
    path = tmp_path / "driven.html"
    path.write_text(written(outcome).replace("</body>", driver + "</body>"), encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    done = subprocess.run(
        [browser, *flags, "--dump-dom", path.as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    seen = re.search('<pre id="seen">(.*)</pre>', done.stdout)
    assert seen, done.stderr
    assert json.loads(html.unescape(seen[1])) == {
        "start": [2006, "2,006"],
        "kind": [2002, "2,002"],
        "kind and partition": [2, "2"],
        "and length": [1, "1"],
        "cleared": [2006, "2,006"],
        "type": [1, "1"],
        "search": [1, "1"],
        "line": [1, "1"],
        "no such text": [0, "0"],
        "cell": [1, "1"],
        "images": ["data:image/svg+xml"] * 2,
        "marks": [["gold", "Ada "], ["gold predicted", "Lind"], ["predicted", " now"]],
    }
