"""The part of Xet's protocol that a download needs: each file is one block of plain chunks."""

import hashlib
import json
import re
import time
from contextlib import suppress

_CHUNK = 16 << 10


def digest(content):
    return hashlib.sha256(content).hexdigest()


def _chunks(content):
    """Each has a version, its stored length, its compression and its length before it."""
    pieces = (content[start : start + _CHUNK] for start in range(0, len(content), _CHUNK))
    return [2 * (b"\0" + len(piece).to_bytes(3, "little")) + piece for piece in pieces]


def file_headers(hub, content):
    route = f"{hub.url}/api/models/{hub.repo}/xet-read-token/main"
    return {"ETag": digest(content), "X-Xet-Hash": digest(content), "X-Xet-Refresh-Route": route}


def answer(handler, path):
    """Whether the request was Xet's."""
    hub = handler.server
    if "xet-read-token" in path:
        expiry = int(time.time()) + 3600
        body = {"casUrl": hub.url, "accessToken": "t", "exp": expiry}
        headers = {"Cas-Url": hub.url, "Access-Token": "t", "Token-Expiration": expiry}
        handler.reply(200, json.dumps(body).encode(), {f"X-Xet-{k}": v for k, v in headers.items()})
    elif asked := re.fullmatch(r"/(v1/reconstructions|xorb)/(\w+)", path):
        name = next(name for name, content in hub.files.items() if digest(content) == asked[2])
        (_send_block if asked[1] == "xorb" else _send_recipe)(handler, name)
    else:
        return False
    return True


def _send_recipe(handler, name):
    content = handler.server.files[name]
    if int(re.search(r"\d+", handler.headers.get("Range", "0"))[0]) >= len(content):
        return handler.reply(416)
    chunks, block = _chunks(content), digest(content)
    span, size = {"start": 0, "end": len(chunks)}, sum(map(len, chunks))
    source = {
        "url": f"{handler.server.url}/xorb/{block}",
        "url_range": {"start": 0, "end": size - 1},
    }
    recipe = {
        "offset_into_first_range": 0,
        "terms": [{"hash": block, "unpacked_length": len(content), "range": span}],
        "fetch_info": {block: [{"range": span, **source}]},
    }
    return handler.reply(200, json.dumps(recipe).encode(), {"Content-Type": "application/json"})


def _send_block(handler, name):
    hub = handler.server
    chunks = _chunks(hub.files[name])
    hub.sent.append(f"xet:{name}")
    handler.send_response(206)
    handler.send_header("Content-Length", sum(map(len, chunks)))
    handler.end_headers()
    with suppress(ConnectionError):
        handler.wfile.write(chunks[0])
        hub.flowing.wait(60)
        handler.wfile.writelines(chunks[1:])
