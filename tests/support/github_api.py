"""A stand-in for the releases of GitHub's REST API, for `servers.serving`."""

import hashlib
import json
import re
import urllib.parse

TOKEN = "a-token-for-the-releases"


class Releases:
    """As on GitHub, a published release of an immutable repository takes no file, and `+` in a name becomes `.`."""

    def __init__(self, repository, immutable=True):
        self.prefix = f"/repos/{repository}/releases"
        self.immutable = immutable
        self.releases = []
        self.assets = []
        self.contents = {}
        self.breaks_on = ""
        """The name of a file whose next upload breaks off."""

    def add(self, tag, *, draft, body=""):
        self.releases.append({"id": len(self.releases) + 1, "tag_name": tag, "draft": draft, "body": body})

    def __call__(self, request):
        address = urllib.parse.urlsplit(request.path)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}" or not address.path.startswith(
            self.prefix
        ):
            return 401, b"{}"
        self._base = f"http://{request.headers['Host']}{self.prefix}"
        query = dict(urllib.parse.parse_qsl(address.query))
        match request.command, address.path.removeprefix(self.prefix).split("/")[1:]:
            case "GET", []:
                return self._page("", list(map(self._shown, self.releases)), query)
            case "POST", []:
                self.releases.append({"id": len(self.releases) + 1, **json.loads(request.body)})
                return 201, json.dumps(self._shown(self.releases[-1])).encode()
            case "PATCH", [number]:
                self.releases[int(number) - 1] |= json.loads(request.body)
                return 200, b"{}"
            case "GET", [number, "assets"]:
                return self._page(f"/{number}/assets", self.assets, query)
            case "POST", [number, "assets"]:
                return self._take(self.releases[int(number) - 1], query, request.body)
            case "DELETE", ["assets", name]:
                self.assets = [asset for asset in self.assets if asset["id"] != name]
                return 204, b""
        return 404, b"{}"

    def _shown(self, release):
        return release | {"upload_url": f"{self._base}/{release['id']}/assets{{?name,label}}"}

    def _page(self, path, items, query):
        """Two items to a page, so that a client must follow the links."""
        start = int(query.get("start", 0))
        more = {"Link": f'<{self._base}{path}?start={start + 2}>; rel="next"'} if items[start + 2 :] else {}
        return 200, json.dumps(items[start : start + 2]).encode(), more

    def _take(self, release, query, body):
        name = re.sub(r"[^\w.-]", ".", query["name"])
        if (self.immutable and not release["draft"]) or any(asset["name"] == name for asset in self.assets):
            return 422, b"{}"
        asset = {"id": name, "name": name, "label": query.get("label"), "state": "starter", "digest": None}
        self.assets.append(asset)
        if name == self.breaks_on:
            self.breaks_on = ""
            return 502, b"{}"
        asset |= {"state": "uploaded", "digest": f"sha256:{hashlib.sha256(body).hexdigest()}"}
        self.contents[name] = body
        return 201, b"{}"
