"""Writes simulated hits in the forms in which Adobe delivers them."""

import gzip
import hashlib
import io
import re
import tarfile
import zipfile
from datetime import UTC, datetime

START = 1_800_000_000
COLUMNS = """exclude_hit customer_perspective hit_source hitid_high hitid_low post_visid_high post_visid_low visit_num
visit_start_time_gmt visit_page_num hit_time_gmt date_time post_pagename browser evar1 post_evar1 post_evar2 post_evar3
post_prop1 post_cust_visid post_event_list post_product_list post_purchaseid duplicate_purchase user_agent""".split()  # noqa: SIM905
LOOKUPS = {
    "browser.tsv": b"70\tFirefox\n",
    "column_headers.tsv": "\t".join(COLUMNS).encode() + b"\n",
    "event.tsv": b"1\tPurchase\n12\tCart Add\n200\tCustom Event 1\n",
}


def visit(visitor, *hits, number=1, start=START):
    """Each hit is a dict of the fields that differ from an ordinary one."""
    for page, fields in enumerate(hits, 1):
        seconds = start + 10 * page
        yield {
            **dict.fromkeys(["exclude_hit", "customer_perspective", "duplicate_purchase"], 0),
            "hit_source": 1,
            "hitid_high": seconds,
            "hitid_low": visitor,
            "post_visid_high": 2**64 - 1,
            "post_visid_low": visitor,
            "visit_num": number,
            "visit_start_time_gmt": start + 10,
            "visit_page_num": page,
            "hit_time_gmt": seconds,
            "date_time": f"{datetime.fromtimestamp(seconds + 3600, UTC):%Y-%m-%d %H:%M:%S}",
            "browser": 70,
            **fields,
        }


def hit_data(hits, encoding="iso-8859-1"):
    rows = ("\t".join(re.sub(r"([\t\n\\])", r"\\\1", str(hit.get(name, ""))) for name in COLUMNS) for hit in hits)
    return "".join(row + "\n" for row in rows).encode(encoding)


def tar_gz(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return content.getvalue()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def deliver(folder, hits, form="several", period="shop_2027-01-15", lookups=LOOKUPS, encoding="iso-8859-1"):
    """Returns the manifest, or the folder for a delivery that was unpacked."""
    hits = list(hits)
    whole = {"hit_data.tsv": hit_data(hits, encoding), **lookups}
    files = {
        "several": {
            f"{period}-lookup_data.tar.gz": tar_gz(lookups),
            f"01-{period}.tsv.gz": gzip.compress(hit_data(hits[::2], encoding)),
            f"02-{period}.tsv.gz": gzip.compress(hit_data(hits[1::2], encoding)),
        },
        "tar": {f"{period}.tar.gz": tar_gz(whole)},
        "zip": {f"{period}.zip": zipped(whole)},
        "nested": {
            f"{period}.zip": zipped({"hit_data.tsv": whole["hit_data.tsv"], "lookup_data.zip": zipped(lookups)})
        },
        "unpacked": whole,
    }[form]
    folder.mkdir(exist_ok=True)
    data_files = sum("lookup" not in name for name in files)
    manifest = f"Datafeed-Manifest-Version: 1.0\n Data-Files: {data_files}\n Total-Records: {len(hits)}\n"
    for name, data in files.items():
        (folder / name).write_bytes(data)
        manifest += f"\n {'Lookup' if 'lookup' in name else 'Data'}-File: {name}\n"
        manifest += f" MD5-Digest: {hashlib.md5(data).hexdigest()}\n File-Size: {len(data)}\n"
    if form == "unpacked":
        return folder
    (folder / f"{period}.txt").write_text(manifest)
    return folder / f"{period}.txt"
