"""A NuGet v3 feed, as its documentation describes one."""

import gzip
import json

from support import wheels


def nuget_feed(name, packages, unlisted=()):
    """`packages` maps versions to files. The first page is inlined, and the rest must be fetched."""
    versions = list(packages)

    def answer(request):
        base = f"http://{request.headers['Host']}"

        def leaves(chosen):
            entries = [
                {"id": name, "version": version, "listed": version not in unlisted} for version in chosen
            ]
            return [
                {"catalogEntry": entry, "packageContent": f"{base}/files/{versions.index(entry['version'])}"}
                for entry in entries
            ]

        resources = [
            {"@type": "RegistrationsBaseUrl", "@id": f"{base}/old/"},
            {"@type": "RegistrationsBaseUrl/3.6.0", "@id": f"{base}/new/"},
        ]
        documents = {
            f"/new/{name.lower()}/index.json": {
                "items": [{"items": leaves(versions[:1])}, {"@id": f"{base}/page"}]
            },
            "/page": {"items": leaves(versions[1:])},
        }
        if request.path.endswith("/v3/index.json"):
            return 200, json.dumps({"version": "3.0.0", "resources": resources}).encode()
        if request.path in documents:
            return (
                200,
                gzip.compress(json.dumps(documents[request.path]).encode()),
                {"Content-Encoding": "gzip"},
            )
        if request.path.startswith("/files/"):
            version = versions[int(request.path[7:])]
            return 200, wheels.nupkg(name, version, packages[version])
        return 404, b""

    return answer
