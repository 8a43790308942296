import struct

from scripts.screenshot import PICTURE, take_screenshot
from tests.docs.manual import ROOT


def test_the_readmes_picture_can_be_taken_again(program, tmp_path):
    program("chromium")
    take_screenshot(tmp_path / "report.png", tmp_path)
    sizes = {struct.unpack(">II", path.read_bytes()[16:24]) for path in (tmp_path / "report.png", PICTURE)}
    assert len(sizes) == 1
    assert f"]({PICTURE.relative_to(ROOT)})" in (ROOT / "README.md").read_text()
