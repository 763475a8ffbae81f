"""The files and ports that a confined command may use, whatever confines it."""

from dataclasses import dataclass
from pathlib import Path

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/sys")))
SYSTEM_SECRETS = tuple(
    Path("/etc", name) for name in ("shadow", "shadow-", "gshadow", "ssh", "ssl/private", "pip.conf", "environment")
)


@dataclass(frozen=True)
class Access:
    """Besides the system's own folders. A `readable` path inside a `hidden` one can be read."""

    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    writable: tuple[Path, ...]
    ports: tuple[int, ...] = ()  # of the host's loopback
    runs_servers: bool = False
    user: int | None = None  # the id that it seems to have, where that is not ours
    links: tuple[tuple[Path, Path], ...] = ()  # hidden folders, each with the one to show there. Only bubblewrap can

    @property
    def secret(self) -> tuple[Path, ...]:
        """All that is hidden. A home elsewhere than in a system folder, such as /opt, is out of reach anyway."""
        homes = [Path.home()] if any(map(Path.home().is_relative_to, SYSTEM)) else []
        return (*SYSTEM_SECRETS, *homes, *self.hidden)
