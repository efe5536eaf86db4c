"""The page, as one reply that may run nothing but its own script, and call only its own server."""

import base64
import hashlib
from pathlib import Path

from fastapi.responses import HTMLResponse

from emovote.serving.guard import PRIVATE

FOLDER = Path(__file__).parent


def make_page() -> HTMLResponse:
    page = (FOLDER / "page.html").read_text("utf-8")
    policy = ["default-src 'none'", "connect-src 'self'", "img-src data:", "base-uri 'none'"]
    policy += ["form-action 'none'", "frame-ancestors 'none'"]
    for tag, name in (("style", "page.css"), ("script", "page.js")):
        content = (FOLDER / name).read_text("utf-8")
        page = page.replace(f"<{tag}></{tag}>", f"<{tag}>{content}</{tag}>")
        digest = base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
        policy.append(f"{tag}-src 'sha256-{digest}'")
    return HTMLResponse(page, headers=PRIVATE | {"content-security-policy": "; ".join(policy)})
