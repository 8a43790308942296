"""This script writes docs/report.png, the README's picture of the HTML page: `make screenshot`."""

import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from testbed import binaries

ROOT = Path(__file__).parent.parent
PICTURE = ROOT / "docs" / "report.png"
FILES = ("examples/cluster.json", "examples/user-service.yaml")


def take_screenshot(target: Path, folder: Path) -> None:
    command = [Path(sys.executable).with_name("schedaudit"), "audit", "--output=html", "--fail-on=never"]
    report = folder / "report.html"
    report.write_bytes(subprocess.check_output([*command, *(f"--filename={file}" for file in FILES)], cwd=ROOT))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=binaries.find("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        page.goto(report.as_uri())
        page.get_by_role("link", name="Deployment default/user-service").click()
        page.wait_for_selector(".conflict")
        page.screenshot(path=target)
        browser.close()


if __name__ == "__main__":
    (ROOT / "build").mkdir(exist_ok=True)
    take_screenshot(PICTURE, ROOT / "build")
