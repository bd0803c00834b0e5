"""How a git revision differs from the working tree. Nothing in the repository is written."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from autofix.files.git import git, line, names
from autofix.files.untracked import Untracked, untracked
from autofix.model.job import ABSENT, InputError
from autofix.model.report import FileChange

_NO_FILE, _SUBMODULE, _LINK = "000000", "160000", "120000"


@dataclass(frozen=True)
class Revision:
    changes: tuple[FileChange, ...]
    """From the revision to the working tree. A file that one side lacks is `ABSENT` there."""
    untracked: Untracked

    @property
    def hidden(self) -> list[Path]:
        """The files that only the working tree has."""
        return [*(change.path for change in self.changes if change.before == ABSENT), *self.untracked.data]


def read_revision(name: str, cwd: Path, named: Collection[Path] = (), shared: Collection[Path] = ()) -> Revision:
    """If a file that the command has `named` was renamed since, the revision has it under its new name too.

    Both versions see what is `shared` as it is now.
    """
    root = Path(line(git(cwd, "rev-parse", "--show-toplevel", failure="--against needs a git repository"))).resolve()
    unknown = f"There is no git revision {name!r}"
    if name.startswith(("-", "^")) or not name:
        raise InputError(f"{unknown}.")
    found = line(git(root, "rev-parse", "--verify", "--quiet", name, failure=unknown))
    commit = line(git(root, "rev-parse", "--verify", "--quiet", found + "^{commit}", failure=unknown))
    tracked = dict(_sources(root, commit, named))
    loose = untracked(root, commit, [*shared, *tracked])
    sources = {**dict.fromkeys(loose.code, ABSENT), **tracked}
    own = (path for path in sorted(sources) if not any(map(path.is_relative_to, shared)))
    changes = (FileChange(path, sources[path], _on_disk(path)) for path in own)
    return Revision(tuple(change for change in changes if change.before != change.after), loose)


def _sources(root: Path, commit: str, named: Collection[Path]) -> Iterator[tuple[Path, bytes]]:
    """Of two entries for one path, the later holds."""
    # `git diff` would refresh the index.
    options = ("--raw", "-z", "--no-abbrev", "--find-renames", "--ignore-submodules=none")
    fields = iter(names(git(root, "diff-index", *options, commit, "--")))
    for header in fields:
        old_mode, new_mode, old_id, _, status = header.removeprefix(":").split()
        old_name = next(fields)
        old, new = root / old_name, root / (next(fields) if status.startswith("R") else old_name)
        if old_mode == new_mode == _SUBMODULE and old == new:
            yield from ((path, ABSENT) for path in untracked(old, old_id, ()).code)
            yield from _sources(old, old_id, named)
        elif old_mode == _NO_FILE and new_mode != _LINK:
            yield new, ABSENT
        elif old_mode == new_mode == _LINK and old == new and _is_same_link(old, root, old_id):
            continue
        elif {old_mode, new_mode} & {_SUBMODULE, _LINK} or old.is_dir() or any(map(Path.is_file, old.parents)):
            raise InputError(f"{old_name} has changed as a link, folder or submodule, which --against cannot undo.")
        else:
            content = _content(root, commit, old_name)
            yield new, content if new in named else ABSENT
            yield old, content
    yield from _overlooked(root, commit)


def _overlooked(root: Path, commit: str) -> Iterator[tuple[Path, bytes]]:
    """Git does not look at files that are marked `assume-unchanged` or `skip-worktree`, as local settings often are."""
    entries = names(git(root, "ls-files", "-z", "-v"))
    marked = [entry[2:] for entry in entries if entry[0] in "Shs" and not (root / entry[2:]).is_symlink()]
    present = [name for name in marked if (root / name).is_file()]
    held = set(names(git(root, "ls-tree", "-r", "-z", "--name-only", commit))) if present else set()
    yield from ((root / name, _content(root, commit, name)) for name in present if name in held)


def _content(root: Path, commit: str, name: str) -> bytes:
    """As a checkout would write it: with this machine's line ends, and through its filters."""
    return git(root, "cat-file", "--filters", f"{commit}:{name}")


def _is_same_link(link: Path, root: Path, blob: str) -> bool:
    return link.is_symlink() and os.fsencode(os.readlink(link)) == git(root, "cat-file", "blob", blob)


def _on_disk(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return ABSENT
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
