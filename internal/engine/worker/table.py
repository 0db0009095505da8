"""The table that a job works on."""

from dataclasses import dataclass, field
from typing import Any

import lance

from . import release
from .errors import TableChangedError

Result = dict[str, Any]

# Lance's defaults add up to 7 GiB, and a job reads most things once.
CACHE_BYTES = 128 << 20


@dataclass
class Table:
    uri: str
    version: int
    storage_options: dict[str, str] | None = field(default=None, repr=False)
    # A path to the directory itself, which a table made at the same place does not share.
    pin: str | None = None

    def open(self, *, latest: bool = False) -> lance.LanceDataset:
        """Opens a handle with caches of its own, so nothing outlives the job."""
        if latest:
            return self._open(None)
        try:
            return self._open(self.version)
        except (ValueError, OSError) as error:
            if "not found" in str(error).lower() and self._open(None).version > self.version:
                raise TableChangedError(
                    "the version that the job was planned on is gone"
                ) from error
            raise

    def unpinned(self, message: str) -> str:
        """Names the table's files in a message as its user knows them."""
        return message.replace(self.pin[1:], self.uri[1:]) if self.pin else message

    def _open(self, version: int | None) -> lance.LanceDataset:
        if "google_base_url" in (self.storage_options or {}) and not release.FOLLOWS_GCS_URL:
            raise ValueError(
                f"pylance {lance.__version__} ignores base_url, and would go to Google itself; "
                "remove that option, or upgrade the table's clients to Lance 7 or later"
            )
        return lance.dataset(
            self.pin or self.uri,
            version=version,
            storage_options=self.storage_options,
            index_cache_size_bytes=CACHE_BYTES,
            metadata_cache_size_bytes=CACHE_BYTES,
        )
