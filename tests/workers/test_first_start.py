import httpx

from tests.support.product import Product
from tests.support.programs import wait_for


def test_the_first_start_fills_the_dashboard_with_runs_labelled_synthetic(tmp_path):
    product = Product(tmp_path, embedded=True)
    with product.serve(demo=True) as server, httpx.Client(follow_redirects=True, timeout=60) as browser:
        product.query("UPDATE controlplane_run SET sent_at = NULL")  # in place of waiting for the later ones
        active = "SELECT id FROM controlplane_run WHERE state IN ('queued', 'running')"
        wait_for(lambda: not product.query(active), "the demo", timeout=280, every=1)
        page = browser.get(server.login_link)
    assert page.url.path == "/comparison/"
    assert "less capacity idle" in page.text
    top = "SELECT state, source FROM controlplane_run WHERE parent_id IS NULL"
    assert product.query(top) == [("finished", "synthetic")] * 5
