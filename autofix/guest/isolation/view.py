"""A copy-on-write view of the whole disk, which becomes the root of a run.

The view is built beside the real tree. A folder is in it as an overlay, or failing that read-only, so a folder that
the rules below miss cannot be damaged.
"""

from __future__ import annotations

import os
import re
import shutil
import socket
import stat
from contextlib import suppress
from itertools import count, islice

from . import linux
from .foreign import likely_folders, own_mode
from .mounts import Mounts
from .run import KERNEL, SHARED_MEMORY, Run, mirror, within

_UPPER_KINDS = ("ext4", "xfs", "btrfs", "f2fs", "tmpfs")
_MOST_ENTRIES = 300
_MOST_COPIED_BYTES = 64 << 20


def _is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    return False


class View:
    def __init__(self, run: Run, user_namespace: bool, foreign: dict[str, int]) -> None:
        self._run = run
        self._user_namespace = user_namespace
        self._foreign = foreign if user_namespace else {}
        self._mounts = Mounts()
        self._likely = likely_folders(run)
        self._root = run.part("root")
        self._layers = run.part("layers")
        self._numbers = count()
        self._spare_bytes = _MOST_COPIED_BYTES
        self._tunings = (
            ["userxattr,volatile", "userxattr", ""]
            if user_namespace
            else ["redirect_dir=on,index=off,volatile", "redirect_dir=on,index=off", ""]
        )

    def enter(self) -> None:
        linux.mount(None, "/", flags=linux.MS_REC | linux.MS_PRIVATE)
        os.mkdir(self._root)
        os.mkdir(self._layers)
        if self._mounts.holding(self._layers).kind not in _UPPER_KINDS:
            linux.mount("tmpfs", self._layers, "tmpfs")
        self._cover("/", visible=False)
        self._add_kernel_folders()
        for folder in self._run.writable:
            self._bind(folder, folder)
        self._add_sources()
        self._add_own_folder()
        if not self._run.has_network:
            self._add_hosts()
        os.chdir(self._root)
        linux.call("pivot_root", ".", ".")
        linux.call("umount2", ".", linux.MNT_DETACH)
        os.chdir(self._run.cwd)

    def _cover(self, path: str, visible: bool) -> None:
        """Put `path` and all below it in the view. `visible`: it is there already, read-only."""
        if path in KERNEL:
            return
        mount = self._mounts.holding(path)
        if not self._run.network and mount.kind != "autofs" and _is_socket(path):
            # One that is mounted on its own, as Docker's often is, would work even if read-only.
            self._bind(os.devnull, path)
            return
        # Listing an automounter's folder would mount all that it knows.
        wanted = mount.kind != "autofs" and (not mount.read_only or self._holds_source(path)) and os.path.isdir(path)
        if wanted and self._overlay(path, self._layers):
            for point in self._mounts.nearest_below(path):
                self._cover(point, visible=False)
            return
        # A user namespace refuses an overlay on a folder with a mount below it. Its subfolders get one each.
        names = self._entries(path) if wanted and self._mounts.below(path) else None
        if names is not None and (os.access(path, os.W_OK) or self._holds_source(path, directly=True)):
            self._stand_in(path, names)
            return
        if not visible:
            self._bind_read_only(path)
        for name in self._leads(path) if names is None else names:
            entry = os.path.join(path, name)
            with suppress(OSError):
                mode = os.lstat(entry).st_mode
                if stat.S_ISDIR(mode):
                    self._cover(entry, visible=True)
                elif stat.S_ISSOCK(mode):
                    self._bind(os.devnull, entry)

    def _holds_source(self, folder: str, directly: bool = False) -> bool:
        parents = [os.path.dirname(path) for path in self._run.sources]
        return folder in parents if directly else any(within(parent, folder) for parent in parents)

    def _entries(self, folder: str) -> list[str] | None:
        """None where they are hidden, or too many to mount one by one."""
        with suppress(OSError), os.scandir(folder) as entries:
            names = [entry.name for entry in islice(entries, _MOST_ENTRIES)]
            if len(names) < _MOST_ENTRIES:
                return names
        return None

    def _leads(self, folder: str) -> list[str]:
        """The names in `folder` that lead to another mount or to a likely write."""
        paths = [*self._mounts.below(folder), *self._likely]
        return sorted({os.path.relpath(p, folder).split("/")[0] for p in paths if p != folder and within(p, folder)})

    def _overlay(self, folder: str, layers: str) -> bool:
        if self._user_namespace and self._mounts.below(folder):
            return False
        upper, work = self._new_folder(layers), self._new_folder(layers)
        try:
            self._prepare_upper(folder, upper)
        except OSError:
            return False
        lower, upper, work = (re.sub(r"[\\,:]", r"\\\g<0>", path) for path in (folder, upper, work))
        for tuning in self._tunings:
            with suppress(OSError):
                options = f"lowerdir={lower},upperdir={upper},workdir={work},{tuning}".rstrip(",")
                linux.mount("overlay", mirror(self._root, folder), "overlay", options=options)
                return True
        return False

    def _prepare_upper(self, folder: str, upper: str) -> None:
        self._imitate(folder, upper)
        for path in self._foreign:
            if path != folder and within(path, folder):
                with suppress(OSError):
                    self._copy_up(path, folder, upper)
        for path in (path for path in self._run.hidden if within(path, folder)):
            whiteout = os.path.join(upper, os.path.relpath(path, folder))
            with suppress(OSError):
                if not os.path.isdir(os.path.dirname(whiteout)):
                    self._copy_up(os.path.dirname(path), folder, upper)
                os.mknod(whiteout, stat.S_IFCHR, 0)

    def _copy_up(self, path: str, folder: str, upper: str) -> None:
        copy = os.path.join(upper, os.path.relpath(path, folder))
        if not os.path.isdir(os.path.dirname(copy)):
            self._copy_up(os.path.dirname(path), folder, upper)
        if os.path.isdir(path):
            os.mkdir(copy)
        else:
            shutil.copy2(path, copy)
        self._imitate(path, copy)

    def _imitate(self, path: str, copy: str) -> None:
        status = os.stat(path)
        if self._user_namespace:
            os.chmod(copy, self._foreign.get(path) or own_mode(path))
        else:
            os.chown(copy, status.st_uid, status.st_gid)
            os.chmod(copy, stat.S_IMODE(status.st_mode))

    def _stand_in(self, folder: str, names: list[str]) -> None:
        """A throw-away folder with the same entries: small files are copies, the rest is mounted."""
        stand_in = self._new_folder(self._layers)
        self._imitate(folder, stand_in)
        self._bind(stand_in, folder)
        for name in names:
            path, copy = os.path.join(folder, name), os.path.join(stand_in, name)
            with suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode):
                    os.symlink(os.readlink(path), copy)
                elif stat.S_ISDIR(status.st_mode):
                    os.mkdir(copy)
                    self._cover(path, visible=False)
                elif stat.S_ISREG(status.st_mode):
                    self._add_file(path, copy, status.st_size)

    def _add_file(self, path: str, copy: str, size: int) -> None:
        if size <= self._spare_bytes and os.access(path, os.R_OK):
            self._spare_bytes -= size
            shutil.copy2(path, copy)
        else:
            os.mknod(copy)
            self._bind_read_only(path)

    def _bind(self, source: str, path: str) -> None:
        linux.mount(source, mirror(self._root, path), flags=linux.MS_BIND | linux.MS_REC)

    def _bind_read_only(self, path: str) -> None:
        try:
            self._bind(path, path)
        except (PermissionError, FileNotFoundError):
            return  # The user cannot reach it outside either, or a later mount hides it.
        for point in (path, *self._mounts.below(path)):
            if not within(point, *KERNEL) and self._mounts.holding(point).kind != "autofs":
                self._protect(mirror(self._root, point))

    @staticmethod
    def _protect(target: str) -> None:
        try:
            # A user namespace may not lift these flags, so the remount has to repeat them.
            kept = os.statvfs(target).f_flag & (linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC)
        except OSError:
            return
        try:
            linux.mount(None, target, flags=linux.MS_REMOUNT | linux.MS_BIND | linux.MS_RDONLY | kept)
        except OSError as error:
            if os.path.ismount(target):
                # Not an OSError, so that no caller passes over it.
                raise RuntimeError(f"{target} cannot be made read-only") from error

    def _add_kernel_folders(self) -> None:
        for folder in filter(os.path.isdir, KERNEL):
            self._bind(folder, folder)
        if os.path.isdir(SHARED_MEMORY):
            memory = self._new_folder(self._layers)
            linux.mount("tmpfs", memory, "tmpfs")
            if not self._overlay(SHARED_MEMORY, memory):
                self._bind(memory, SHARED_MEMORY)

    def _add_sources(self) -> None:
        for path in self._run.sources:
            if path in self._run.unmountable:
                continue
            target = mirror(self._root, path)
            if not os.path.exists(target):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.mknod(target)
            self._bind(self._run.stored(path), path)

    def _add_own_folder(self) -> None:
        """The run's folder is real, and those of other runs are hidden."""
        linux.mount("tmpfs", mirror(self._root, os.path.dirname(self._run.folder)), "tmpfs")
        target = mirror(self._root, self._run.folder)
        os.mkdir(target)
        linux.mount(self._run.folder, target, flags=linux.MS_BIND)

    def _add_hosts(self) -> None:
        """Point this machine's name at loopback. c10d also looks up the IPv4-mapped address."""
        hosts = self._run.part("hosts")
        with open(hosts, "w") as file:
            for address in ("127.0.0.1", "::1", "::ffff:127.0.0.1"):
                file.write(f"{address} localhost {socket.gethostname()}\n")
        with suppress(OSError):
            self._bind(hosts, os.path.realpath("/etc/hosts"))

    def _new_folder(self, parent: str) -> str:
        folder = os.path.join(parent, str(next(self._numbers)))
        os.mkdir(folder)
        return folder
