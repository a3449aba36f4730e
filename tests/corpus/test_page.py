"""The page of predictions, and a record in a notebook."""

import html
import json
import re

from debias_jax import Entity, Record
from debias_jax.corpus.page import page
from tests import browser

HOSTILE = "</script></title><img src=x onerror=document.title=1>'\"&amp;{0}"
RECORDS = [
    Record("Bo met Li", (Entity(0, 2, "PER"), Entity(7, 9, "PER")), id=0).with_intent("meet"),
    Record("to Oslo", (Entity(3, 7, "LOC"),), origin="/home/a.txt:2").with_intent("fly", 0.5),
    Record(HOSTILE, (Entity(0, 9, HOSTILE),), id=HOSTILE).with_intent(HOSTILE),
    Record("nothing", extra={"intent": ["not", "a", "name"]}),
]
DRIVER = """
const controls = document.getElementById("filters").elements;
const texts = (selector) => [...document.querySelectorAll(selector)]
  .filter((element) => element.checkVisibility()).map((element) => element.textContent);
const set = (name, value) => {
  controls[name].value = value;
  controls[name].dispatchEvent(new Event("input", { bubbles: true }));
};
const clear = () => document.querySelector("[type=reset]").click();
const above = (selector) => document.querySelector(selector).getBoundingClientRect().top;
seen.title = document.title; seen.legend = texts("label"); seen.intents = texts(".intent");
seen.lifted = above("#legend") < above("li"); seen.images = document.images.length;
const boxes = document.querySelectorAll("[type=checkbox]");
boxes[1].click(); seen.type = texts(".id");
boxes[2].click(); seen.types = texts("li p"); seen.shown = texts("#shown");
clear(); seen.cleared = texts(".id");
set("search", " OSLO"); seen.search = texts(".id");
clear(); set("intent", "meet"); seen.intent = texts(".id");
clear(); set("search", "a.txt:2"); seen.line = texts(".id");
"""


def test_the_page_in_a_browser(tmp_path):
    assert browser.run("".join(page(RECORDS, ["in/<b>&amp;.txt", "-"])), DRIVER, tmp_path) == {
        "title": "Entities in <b>&amp;.txt",
        "legend": ["PER 2", "LOC 1", f"{HOSTILE} 1"],
        "intents": ["meet", "fly 0.50", HOSTILE],
        "lifted": True,
        "images": 0,
        "type": ["a.txt:2"],
        "types": ["to Oslo", HOSTILE],
        "shown": ["2"],
        "cleared": ["id 0", "a.txt:2", f"id {HOSTILE}", "row 3"],
        "search": ["a.txt:2"],
        "intent": ["id 0"],
        "line": ["a.txt:2"],
    }


def test_convert_names_its_input_and_an_empty_page_is_whole(cli, save):
    out = cli("convert", f"--input={save(json.dumps(RECORDS[0].to_json()))}", "--to=html").out
    assert "<title>Entities in input</title>" in out
    assert "of 0 records" in "".join(page([]))


def test_a_notebook_shows_nested_types_in_order_and_text_as_text():
    entities = (Entity(0, 13, "ORG"), Entity(8, 13, HOSTILE))
    shown = Record("Bank of China <i>\ud800", entities).with_intent("<pay>")._repr_html_()
    assert set(re.findall(r"<(\w+)", shown)) == {"div", "mark", "b", "small"}
    text = html.unescape(re.sub("<.*?>", "", shown))
    assert text.splitlines() == [rf"Bank of China {HOSTILE} ORG <i>\ud800", "Intent: <pay>"]
