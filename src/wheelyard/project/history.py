"""Make a git repository in each copy of the source, so that git answers a build as it would in the checkout.

The copy's repository borrows the real repository's objects, and has its own references and index. So a build cannot
harm the real repository, and sees neither its hooks nor its credentials.
"""

from __future__ import annotations

import os
import posixpath
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import child_env, files, secrets
from wheelyard.project import git
from wheelyard.project.git import Repository
from wheelyard.project.source import SourceTree

_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in {
        "NAME": "wheelyard",
        "EMAIL": "wheelyard@localhost",
        "DATE": "2026-01-01T00:00:00Z",
    }.items()
}
_COPIED_SETTINGS = (
    r"^(core\.(abbrev|autocrlf|eol|filemode|symlinks)|remote\..*\.(url|fetch)|submodule\..*\.(url|active))$"
)
_OBJECT_FILE = re.compile(r"[0-9a-f]{2}/[0-9a-f]+|pack/[^./]+\.(pack|idx)")
_mirroring = threading.Lock()


def lend(tree: SourceTree, top: Path) -> None:
    """Give `top`, a copy of the source, and each submodule in it a repository that borrows the real one's objects."""
    files.remove(top / ".git")
    lent = list(_copies(tree, top))
    for path, repository, git_folder in lent:
        _create(repository, top / path, git_folder)
    for path, _, _ in reversed(lent):  # a submodule first, since git asks it whether it is clean
        _hide_differences(tree, path, top / path)


def borrow_from(objects: str, tree: SourceTree, top: Path) -> None:
    """Make the repositories that `lend` created read their objects from `objects`, a mirror's path in a container."""
    for _, _, git_folder in _copies(tree, top):
        files.write_text(git_folder / "objects/info/alternates", f"{objects}\n")


def mirror_objects(tree: SourceTree, mirror: Path) -> None:
    """Make `mirror` hold exactly the git objects of the checkout and its submodules, copying only new files."""
    with _mirroring:
        wanted = {
            name: folder / name
            for repository in tree.repositories.values()
            for folder in _object_folders(repository)
            for name in filter(_OBJECT_FILE.fullmatch, files.sizes(folder))
        }
        present = files.sizes(mirror).keys()
        mirror.mkdir(parents=True, exist_ok=True)
        for name in wanted.keys() - present:
            files.copy(wanted[name], mirror / name)
        for name in present - wanted.keys():
            files.remove(mirror / name)


def commit_copy(tree: SourceTree, top: Path) -> None:
    """Make git show exactly the copy's files as those of HEAD, for a tool that packs only what is committed."""
    if not tree.checkout:
        _run(top, "init", "--quiet", "--template=")
    for path in [path for path, _, _ in _copies(tree, top)] or [""]:
        _commit(top / path, is_dirty=bool(tree.uncommitted))


def _commit(folder: Path, *, is_dirty: bool) -> None:
    """Make a repository's HEAD hold the files on disk.

    An existing HEAD keeps its hash. A dirty source keeps its index too, so that its version is still marked dirty.
    """
    git_folder = Path(_run(folder, "rev-parse", "--absolute-git-dir"))
    files.write_text(git_folder / "info/attributes", "* -text -filter -ident -working-tree-encoding\n")
    committed = git.ask(folder, "rev-parse", "--verify", "--quiet", "HEAD^{tree}")
    index = git_folder / ("other-index" if committed and is_dirty else "index")
    files.remove(index)
    variables = _NOBODY | {"GIT_INDEX_FILE": str(index)}
    _run(folder, "add", "--all", "--force", variables=variables)
    files_now = _run(folder, "write-tree", variables=variables)
    if not committed:
        commit = _run(folder, "commit-tree", "-m", "source", files_now, variables=variables)
        _run(folder, "update-ref", "HEAD", commit)
    elif files_now != committed:
        _run(folder, "replace", committed, files_now)


def _copies(tree: SourceTree, top: Path) -> Iterator[tuple[str, Repository, Path]]:
    """Yield each repository that has files in the copy: its path, the real repository, and the copy's git folder."""
    for path, repository in sorted(tree.repositories.items()):
        if not path:
            yield path, repository, top / ".git"
        elif (top / path).is_dir() and not (top / path).is_symlink():
            yield path, repository, top / ".git/modules" / files.digest(path)[:8]


def _run(folder: Path, *arguments: str, stdin: bytes = b"", variables: dict[str, str] | None = None) -> str:
    """Run git in a copy, without the user's own settings, which a container would not have either."""
    env = {name: value for name, value in child_env.git().items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", **(variables or {})}
    env = git.with_settings(env, {"safe.directory": "*"})
    return os.fsdecode(git.run(folder, *arguments, stdin=stdin, env=env).stdout).rstrip("\n")


def _create(real: Repository, folder: Path, git_folder: Path) -> None:
    files.remove(folder / ".git")
    git_folder.parent.mkdir(parents=True, exist_ok=True)
    object_format = git.ask(real.folder, "rev-parse", "--show-object-format")
    is_submodule = git_folder != folder / ".git"
    apart = [f"--separate-git-dir={git_folder}"] if is_submodule else []
    _run(folder, "init", "--quiet", "--template=", f"--object-format={object_format}", *apart)
    if is_submodule:  # the copy has another path in a container
        files.remove(folder / ".git")
        files.write_text(folder / ".git", f"gitdir: {Path(os.path.relpath(git_folder, folder)).as_posix()}\n")
    alternates = "".join(f"{objects.as_posix()}\n" for objects in _object_folders(real))
    files.write_text(git_folder / "objects/info/alternates", alternates)
    if real.shallow:
        files.write_text(git_folder / "shallow", real.shallow)
    files.write_text(git_folder / "packed-refs", "".join(f"{line}\n" for line in real.references))
    files.write_text(git_folder / "HEAD", f"ref: {real.branch}\n" if real.branch else f"{real.commit}\n")
    for setting in git.ask(real.folder, "config", "-z", "--get-regexp", _COPIED_SETTINGS).split("\0")[:-1]:
        name, has_value, value = setting.partition("\n")
        _run(folder, "config", name, secrets.without_credentials(value) if has_value else "true")
    _run(folder, "update-index", "-z", "--index-info", stdin=real.index_entries(real.index))


def _hide_differences(tree: SourceTree, path: str, folder: Path) -> None:
    """Make `git status` report only the user's own changes, and not what the sdist added, edited or left out."""
    uncommitted = set(tree.uncommitted)

    def listed(*arguments: str) -> list[str]:
        names = _run(folder, *arguments, "-z").split("\0")[:-1]
        return [name for name in names if posixpath.join(path, name) not in uncommitted]

    _run(folder, "update-index", "-q", "--refresh")
    changed = git.null_separated(listed("diff-files", "--name-only", "--ignore-submodules=dirty"))
    _run(folder, "update-index", "-z", "--skip-worktree", "--stdin", stdin=changed)
    # Some build backends read `info/exclude`, and would leave these files out of the wheel.
    ignore_file = Path(_run(folder, "rev-parse", "--absolute-git-dir"), "added-files")
    patterns = (re.sub(r"([\\*?\[ ])", r"\\\1", name) for name in listed("ls-files", "--others"))
    files.write_text(ignore_file, "".join(f"/{pattern}\n" for pattern in patterns))
    _run(folder, "config", "core.excludesFile", Path(os.path.relpath(ignore_file, folder)).as_posix())


def _object_folders(repository: Repository) -> list[Path]:
    """Return a repository's object folder, and the alternates that it borrows from."""
    own = repository.folder / git.ask(repository.folder, "rev-parse", "--git-path", "objects")
    env = git.with_settings(child_env.git(), {"core.quotePath": "false"})
    counts = git.run(repository.folder, "count-objects", "-v", env=env).text
    return [own.resolve(), *map(Path, re.findall(r"(?m)^alternate: (.*)$", counts))]
