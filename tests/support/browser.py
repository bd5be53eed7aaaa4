"""Measures a report in Chromium. The report allows no script, so a page around it does that."""

import html
import json
import re
import shutil
import subprocess

import pytest

MEASURING_PAGE = """\
<iframe srcdoc="{report}" style="width: {width}px; height: 600px"></iframe><pre></pre>
<script>
onload = () => {{
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  const width = (element) => element.getBoundingClientRect().width;
  document.querySelector("pre").textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    fetched: frames[0].performance.getEntriesByType("resource").length,
    {measures}
  }});
}};
</script>
"""
_OPTIONS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"),
    *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
)


def measure_in_browser(report, measures, folder, width, *, dark=False):
    """`measures` are the members of a JavaScript object. `console` is all that was logged."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if browser is None:
        pytest.skip("Chromium is not installed, so the HTML report is not tested in a browser")
    page = folder / "page.html"
    text = MEASURING_PAGE.format(report=html.escape(report), width=width, measures=measures)
    page.write_text(text, encoding="utf-8-sig")
    options = [*_OPTIONS, f"--user-data-dir={folder}/user", *["--force-dark-mode"] * dark]
    result = subprocess.run(
        [browser, *options, "--dump-dom", page.as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=True,
    )
    measured = json.loads(html.unescape(re.search(r"</iframe><pre>(.*?)</pre>", result.stdout)[1]))
    return {**measured, "console": re.findall(r":CONSOLE\b.*", result.stderr)}
