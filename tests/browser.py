"""Opens a page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

REPORT = """
document.body.innerHTML = "<pre id=seen></pre>";
document.getElementById("seen").textContent = JSON.stringify(seen);
"""


def run(page, script, folder):
    """Runs a script after the page's own, and returns what it put into the object `seen`."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("there is no chromium on PATH to open the page in")
    path = folder / "driven.html"
    path.write_text(f"{page}<script>const seen = {{}};{script}{REPORT}</script>", encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        f"--user-data-dir={folder / 'profile'}",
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
    return json.loads(html.unescape(seen[1]))
