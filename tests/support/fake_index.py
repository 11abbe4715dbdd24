"""An index in memory, in place of what `Repository` reads and what twine writes."""

import io
import zipfile
from types import SimpleNamespace

from support import wheels
from wheelyard.base import process
from wheelyard.release.contents import name_and_version
from wheelyard.release.repository import Repository


class FakeIndex:
    """`faults` are raised by the next uploads, one each. With `loses_replies`, such an upload still arrives."""

    def __init__(self, monkeypatch):
        self.files = {}
        self.sizes = {}
        self.attempts = []
        self.faults = []
        self.loses_replies = False
        self.upload_time = None
        self.empty_projects = set()
        self.attested = []
        self.yanked = set()
        monkeypatch.setattr(Repository, "knows", self.knows)
        monkeypatch.setattr(Repository, "attest", self.attest)
        monkeypatch.setattr(Repository, "listing", self.listing)
        monkeypatch.setattr(Repository, "upload", self.upload)
        monkeypatch.setattr(Repository, "download", self.download)
        monkeypatch.setattr(Repository, "opened_wheel", self.opened_wheel)
        monkeypatch.setattr(process, "pause", lambda seconds: None)

    def listing(self, distributions):
        return {
            name: SimpleNamespace(
                filename=name,
                project=name.partition("-")[0],
                size=self.sizes.get(name, len(data)),
                digests={"sha256": wheels.sha256(data)},
                upload_time=self.upload_time,
                is_yanked=name in self.yanked,
            )
            for name, data in self.files.items()
        }

    def knows(self, distribution):
        return distribution in {*self.empty_projects, *(name_and_version(name)[0] for name in self.files)}

    def attest(self, paths):
        assert not self.attempts, "everything is signed before the first upload"
        self.attested += [path.name for path in paths]

    def upload(self, path):
        self.attempts.append(path.name)
        if not self.faults or self.loses_replies:
            self.files[path.name] = path.read_bytes()
        if self.faults:
            raise self.faults.pop(0)

    def opened_wheel(self, package):
        return zipfile.ZipFile(io.BytesIO(self.files[package.filename]))

    def download(self, package, folder):
        path = folder / package.filename
        path.write_bytes(self.files[package.filename])
        return path
