"""The record of a survey: an SQLite file that gains each job's stars in one transaction."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from starsweep.errors import StarsweepError
from starsweep.files import require_version
from starsweep.surveys.plan import OK, Outcome, Stamps

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"StSw")
_TABLES = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE priors (quantity TEXT, prior TEXT, PRIMARY KEY (quantity, prior));
CREATE TABLE stars (
    id INTEGER PRIMARY KEY, position INTEGER UNIQUE, digest BLOB, ok INTEGER, spectra TEXT, row TEXT
);
CREATE TABLE posteriors (id INTEGER PRIMARY KEY REFERENCES stars ON DELETE CASCADE, image BLOB);
COMMIT;
"""


class Saved(NamedTuple):
    position: int  # in the catalogue, from 0
    digest: bytes  # of the catalogue's row
    ok: bool
    spectra: Stamps
    has_samples: bool


class Journal:
    """Going through it gives the stars' rows, in the catalogue's order."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path, self._database = path, connection

    def _one(self, query: str, *values: Any) -> Any:
        return next(iter(self._database.execute(query, values).fetchone() or [None]))

    def fact(self, name: str) -> Any:
        return json.loads(self._one("SELECT value FROM facts WHERE name = ?", name) or "null")

    def _set_facts(self, facts: Mapping[str, Any]) -> None:
        stored = [(name, json.dumps(value)) for name, value in facts.items()]
        self._database.executemany("REPLACE INTO facts VALUES (?, ?)", stored)

    def set_facts(self, **facts: Any) -> None:
        with self._database:
            self._set_facts(facts)

    def has_fits(self) -> bool:
        return bool(self._one("SELECT 1 FROM stars WHERE ok"))

    def has_samples(self) -> bool:
        return bool(self._one("SELECT 1 FROM posteriors"))

    def saved(self) -> Iterator[Saved]:
        query = "SELECT position, digest, ok, spectra, id IN (SELECT id FROM posteriors) FROM stars"
        for position, digest, ok, spectra, has_samples in self._database.execute(query):
            yield Saved(position, digest, bool(ok), json.loads(spectra), bool(has_samples))

    def name_at(self, position: int) -> str:
        row = self._one("SELECT row FROM stars WHERE position = ?", position)
        return str(json.loads(row)["name"])

    def rearrange(self, moves: Mapping[int, int], **facts: Any) -> None:
        """In one step: drop the failures, move stars from old positions to new, and set facts."""
        with self._database:
            self._database.execute("DELETE FROM stars WHERE NOT ok")
            # By way of negative positions, so that no two stars ever share one.
            self._database.executemany(
                "UPDATE stars SET position = -1 - ?2 WHERE position = ?1", moves.items()
            )
            self._database.execute("UPDATE stars SET position = -1 - position WHERE position < 0")
            self._set_facts(facts)

    def add(self, stars: Iterable[tuple[int, bytes, Outcome]]) -> None:
        """Save stars, by position and digest, in place of any that were at those positions."""
        run = self._database.execute
        with self._database:
            for position, digest, outcome in stars:
                run("DELETE FROM stars WHERE position = ?", [position])
                star = (position, digest, outcome.row["status"] == OK)
                texts = map(json.dumps, (outcome.spectra, outcome.row))
                key = run(
                    "INSERT INTO stars VALUES (NULL, ?, ?, ?, ?, ?)", (*star, *texts)
                ).lastrowid
                if outcome.posterior:
                    run("INSERT INTO posteriors VALUES (?, ?)", (key, outcome.posterior))
                priors = [(name, json.dumps(prior)) for name, prior in outcome.priors.items()]
                self._database.executemany("INSERT OR IGNORE INTO priors VALUES (?, ?)", priors)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for (row,) in self._database.execute("SELECT row FROM stars ORDER BY position"):
            yield json.loads(row)

    def posteriors(self) -> Iterator[tuple[int, str, bytes]]:
        """The position, name and HDF5 image of each star that has samples."""
        query = "SELECT position, row, image FROM stars CROSS JOIN posteriors USING (id) ORDER BY 1"
        for position, row, image in self._database.execute(query):
            yield position, json.loads(row)["name"], image

    def priors(self) -> dict[str, list[Any]]:
        """Each quantity's priors. There are several if stars with other data get other defaults."""
        found: dict[str, list[Any]] = {}
        for name, prior in self._database.execute("SELECT * FROM priors ORDER BY 1, 2"):
            found.setdefault(name, []).append(json.loads(prior))
        return found


def _claim(path: Path, database: sqlite3.Connection) -> None:
    # The lock lasts until the file is closed or the process dies, so it is never stale. With it,
    # the write-ahead log needs no shared memory, which a network disk cannot give.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.execute("BEGIN EXCLUSIVE")
    database.commit()
    is_new = not database.execute("SELECT 1 FROM sqlite_master").fetchall()
    if not is_new and database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise StarsweepError(f"{path}: not a survey's journal; move it, or choose another output")
    require_version(path, database.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
    # A power cut may then cost the last stars, which are fitted again, but cannot damage the file.
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
    )
    if is_new:
        database.executescript(_TABLES)


def _cause(error: sqlite3.Error) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return "another survey is running with this output"
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
        return "damaged, or not a survey's journal; delete it to start again"
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return f"cannot be written ({error}); is the disk full? Run the survey again to go on"
    return f"cannot be used ({error})"


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """Open or create a journal, which nothing else can then use until the block ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=0.5)) as database:
            _claim(path, database)
            yield Journal(path, database)
    except sqlite3.Error as error:
        raise StarsweepError(f"{path}: {_cause(error)}") from error
