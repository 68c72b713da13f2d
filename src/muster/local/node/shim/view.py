"""A container's view of the file system: the host's, with volumes wherever it wants them.

A mount needs a mount point, and we make none on the host. Where one is missing, the folder above it
is shadowed: covered by a private folder, into which each of its entries is mounted back. The node
later moves what the container wrote there to the real folder.
"""

import itertools
import json
import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from . import linux

ROOT = Path("/")
SHADOWS_FILE = "shadows.json"


class View:
    """Gives this process, which must be the first of a PID namespace, a root of its own."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = hold(scratch)
        self._numbers = itertools.count()
        self._ours: dict[Path, bool] = {}
        """For each mount that we made, whether we may create things in it."""
        self._real: dict[Path, Path | None] = {ROOT: ROOT}
        """For each mount, where the host has its files. None if nothing may be written there."""
        self._shadows: list[dict[str, object]] = []
        """The fields of the node's `write_back.Shadow`, for each private folder."""
        self._made_under: dict[Path, dict[str, str]] = {}
        """What we made in each private folder, by the path where the container sees it."""
        self._enter_new_root(scratch / "root")
        linux.mount("proc", "/proc", linux.INERT, "proc")
        self._make_terminals()

    def mount(self, source: Path, target: Path, real: Path | None, ours: bool) -> None:
        """Bind `source`, a path from `hold`. `real` is its path on the host, or None for read-only.

        It is `ours` unless it lies outside the cluster's folder.
        """
        target = self.ensure(target, folder=source.is_dir())
        _bind(source, target)
        if real is None:
            # A user namespace may add to a mount's restrictions, but must repeat the others.
            kept = os.statvfs(target).f_flag & linux.INERT
            linux.mount("", target, linux.BIND | linux.REMOUNT | linux.READ_ONLY | kept)
        self._note_mount(target, real, ours=ours and real is not None)

    def mount_copy_on_write(self, source: Path, target: Path) -> None:
        """Mount an overlay, or a read-only bind where overlays are not allowed."""
        target = self.ensure(target, folder=True)
        changes, work = self._new_folder(), self._new_folder()
        options = f"lowerdir={source},upperdir={changes},workdir={work},userxattr"
        try:
            linux.mount("overlay", target, 0, "overlay", options)
        except OSError:
            self.mount(source, target, None, ours=False)
        else:
            self._note_mount(target, None, ours=True)

    def shows_host_folder(self, path: Path) -> bool:
        """Whether the container sees the host's own folder there, and not one in a volume."""
        path = Path(os.path.realpath(path))
        mount = _nearest(path, self._real)
        return path.is_dir() and not (mount != ROOT and self._ours[mount])

    def ensure(self, path: Path, folder: bool) -> Path:
        """Make `path` exist, and return it without symbolic links."""
        path = Path(os.path.realpath(path))
        nearest = next(each for each in (path, *path.parents) if os.access(each, os.F_OK))
        if nearest != path:
            if not self._ours[_nearest(nearest, self._ours)]:
                self._shadow(nearest)
            path.parent.mkdir(parents=True, exist_ok=True)
            _create(path, folder)
            shadowed = _nearest(nearest, self._ours)
            if (made := self._made_under.get(shadowed)) is not None:
                new = path.relative_to(shadowed)
                made |= dict.fromkeys(map(str, (new, *new.parents)), "")
        return path

    def record_shadows(self) -> None:
        """Tell the node which files in the scratch folder are the container's own."""
        (self._scratch / SHADOWS_FILE).write_text(json.dumps(self._shadows))

    def _note_mount(self, target: Path, real: Path | None, ours: bool) -> None:
        for known in (self._ours, self._real, self._made_under):
            for covered in [path for path in known if path.is_relative_to(target)]:
                del known[covered]
        self._ours[target], self._real[target] = ours, real

    def _new_folder(self) -> Path:
        (folder := self._scratch / str(next(self._numbers))).mkdir()
        return folder

    def _enter_new_root(self, root: Path) -> None:
        root.mkdir()
        _bind(root, root)
        # The new root lies under one of the folders that it mirrors, and must not mirror itself.
        linux.mount("", root, linux.UNBINDABLE)
        self._mirror(ROOT, root, seen_as=ROOT, cover=root.name)
        os.chdir(root)
        linux.mount(".", ROOT, linux.MOVE)
        os.chroot(".")

    def _shadow(self, folder: Path) -> None:
        covered, cover = hold(folder), self._new_folder()
        _bind(cover, folder)
        self._mirror(covered, folder, seen_as=folder, cover=cover.name)

    def _mirror(self, source: Path, target: Path, seen_as: Path, cover: str) -> None:
        self._ours[seen_as] = True
        made = self._made_under[seen_as] = {}
        mount = _nearest(seen_as, self._real)
        if real := self._real[mount]:
            real /= seen_as.relative_to(mount)
            self._shadows.append(
                {"cover": cover, "real": str(real), "in_volume": mount != ROOT, "made": made}
            )
        try:
            originals = list(source.iterdir())
        except PermissionError:  # Such as /root, where images keep their caches.
            return
        for original in originals:
            self._ours.setdefault(seen_as / original.name, False)
            copy = target / original.name
            with suppress(OSError):  # It may have gone since, or be closed to this user.
                if original.is_symlink():
                    made[original.name] = str(original.readlink())
                    copy.symlink_to(made[original.name])
                else:
                    made[original.name] = ""
                    _create(copy, original.is_dir())
                    _bind(original, copy)

    def _make_terminals(self) -> None:
        """Mount a new devpts, because a bind-mounted /dev/ptmx cannot find its terminals."""
        self._shadow(Path("/dev"))
        multiplexer = Path("/dev/ptmx")
        if multiplexer.exists() and not multiplexer.is_symlink():
            linux.mount("devpts", "/dev/pts", 0, "devpts", "newinstance,ptmxmode=0666")
            linux.unmount(multiplexer)
            multiplexer.unlink()
            multiplexer.symlink_to("pts/ptmx")


def hold(path: Path) -> Path:
    """A name that leads to what `path` is now, whatever is mounted over it later."""
    return Path(f"/proc/self/fd/{os.open(path, os.O_PATH)}")


def _nearest(path: Path, among: Container[Path]) -> Path:
    return next(each for each in (path, *path.parents) if each in among)


def _bind(source: Path, target: Path) -> None:
    linux.mount(source, target, linux.BIND | linux.RECURSIVE)


def _create(path: Path, folder: bool) -> None:
    if folder:
        path.mkdir()
    else:
        path.touch()
