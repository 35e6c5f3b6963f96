"""MkDocs's hook. It gives the site the review page's copy of Mermaid, so that it loads nothing from elsewhere."""

import gzip
import shutil
from pathlib import Path

VENDOR = Path(__file__).parents[2] / "phasegate/review/static/vendor"


def on_post_build(config):
    folder = Path(config["site_dir"], "site")
    (folder / "mermaid.js").write_bytes(gzip.decompress((VENDOR / "mermaid.js.gz").read_bytes()))
    for licence in VENDOR.glob("mermaid*.LICENSE"):
        shutil.copy(licence, folder)
