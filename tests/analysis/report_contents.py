"""Reads a report without a browser."""

import base64
import json
import zlib


def packed_pages(report):
    data = json.loads(report.read_text().split('id="data">')[1].split("</script>")[0])
    return [data["pages"][run["key"]] for run in data["overview"]["runs"]]


def unpacked(page):
    return json.loads(zlib.decompress(base64.b64decode(page)))


def everything_in(report):
    return report.read_text() + json.dumps([unpacked(page) for page in packed_pages(report)])
