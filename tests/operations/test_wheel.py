import re
import subprocess
import sys
import sysconfig
import zipfile

import httpx

from tests.support.product import ROOT, Product
from tests.support.traffic import write_traffic


class Installed(Product):
    def command(self, *arguments):
        # -S and -P hide the checkout: only the unpacked wheel and the dependencies can be imported.
        return [sys.executable, "-S", "-P", "-m", "controlplane", *map(str, arguments)]


def test_the_wheel_replays_and_serves_without_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    product = Installed(tmp_path / "home", PYTHONPATH=f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}")

    verdict = product.json("replay", write_traffic(tmp_path / "shop.csv", 0.1), "--policy", "coordinated")[
        "verdict"
    ]
    assert product.json("simulate", "crash-loop")["roles"]
    with (
        product.serve() as server,
        httpx.Client(base_url=server.url, follow_redirects=True, timeout=60) as browser,
    ):
        browser.get(server.login_link)
        page = browser.get("/comparison/?run=1").text
        assert verdict in page
        assets = re.findall(r'(?:src|href)="(/static/[^"]+)"', page)
        assert assets and all(browser.get(asset).is_success for asset in assets)
