"""Tells damage from a check that did not finish."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import RUST_LOCATION, classify
from .table import Result

MOST_PROBLEMS = 100
MOST_UNCHECKED = 3

# Lance raises the same few classes for everything, so only the text tells causes apart.
BROKEN_FILE = re.compile(
    r"Not found: (?!Fragment )|Object at location .* not found"
    r"|Encountered corrupt file|corrupt \w+ page|invalid magic"
    r"|file (is )?too small|PlainDecoder: request.* out of range"
    r"|failed to fill whole buffer|does not have sufficient data|Invalid range \d+\.\.\d+ for"
    r"|range start must not be greater than end|failed to decode Protobuf message"
    r"|Arrow file does not contain correct footer|invalid seek to a negative"
    r"|InvalidRange|Range Not Satisfiable|Wanted range starting at"
)
SURROUNDINGS = re.compile(
    r"\(os error (?!2\))\d+\)|Os \{ code: (?!2,)|Permission denied|Too many open files"
    r"|Resources exhausted|out of memory|lacked the necessary privileges|lacked valid auth"
    r"|error sending request|request or response body error|timed out|NoSuchBucket"
    r"|status code: (?!404|416)\d+"
)
STORAGE = re.compile(r"LanceError\(IO\)|Generic \w+ error")
# Lance repeats a query, and the bytes that it cannot parse, in its errors.
VALUES = re.compile(
    r"""(filter expression|sql filter|literal|bytes:|raw values|arrow_cast\(|X'|Utf8\(").*""",
    re.DOTALL,
)


class DamageError(Exception):
    """Proven damage to the index, or the rows, under check."""

    def __init__(self, text: str, *, unreadable: bool = False) -> None:
        super().__init__(text)
        self.unreadable = unreadable


class MismatchError(DamageError):
    """The index was made for another release of Lance, and is wrong for this one."""


class UncheckedError(Exception):
    """The check cannot tell."""


def describe(error: BaseException) -> str:
    text = VALUES.sub(r"\1 ...", RUST_LOCATION.sub("", str(error)))
    if isinstance(error, DamageError | UncheckedError):
        return text
    return f"{type(error).__name__}: {text}"


def from_lance(error: BaseException) -> bool:
    """Lance signs its errors with its name or a place in its source, unless it panics."""
    if isinstance(error, MemoryError | DamageError | UncheckedError):
        return False
    panicked = type(error).__name__ == "PanicException" or "panicked" in str(error)
    return panicked or "LanceError(" in str(error) or bool(RUST_LOCATION.search(str(error)))


def broken_file(error: BaseException) -> bool:
    text = str(error)
    return from_lance(error) and bool(BROKEN_FILE.search(text)) and not SURROUNDINGS.search(text)


@contextmanager
def blaming_index() -> Iterator[None]:
    """Surrounds a use of an index, where the same without the index is known to work."""
    try:
        yield
    except BaseException as error:  # a Rust panic is not an Exception
        outside = SURROUNDINGS.search(str(error)) or STORAGE.search(str(error))
        if broken_file(error) or from_lance(error) and not outside:
            raise DamageError(describe(error), unreadable=True) from error
        raise


class Findings:
    def __init__(self) -> None:
        self.problems: list[Result] = []
        self.unchecked: list[Result] = []

    @contextmanager
    def checking(self, where: str, index: str = "") -> Iterator[None]:
        """Records how one check ends, and lets the next go on."""
        try:
            yield
        except DamageError as error:
            self._damaged(index, where, error, error.unreadable)
        except BaseException as error:
            if broken_file(error):
                # Outside blaming_index, what was read is the rows.
                self._damaged("", where, error, True)
            else:
                text = f"{where}: {describe(error)}"
                self.unchecked.append({"text": text, "class": classify(error)})

    def _damaged(self, index: str, where: str, error: BaseException, unreadable: bool) -> None:
        text = f"{where}: {describe(error)}"
        problem = {"index": index, "text": text, "unreadable": unreadable}
        self.problems.append(problem | {"mismatch": isinstance(error, MismatchError)})

    def result(self) -> Result:
        return {
            "problems": self.problems[:MOST_PROBLEMS],
            "unchecked": self.unchecked[:MOST_UNCHECKED],
        }
