"""The formats of tables other than text. To add one, list its reader in `FORMATS`."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np

from starsweep.errors import StarsweepError, needs_extra
from starsweep.readers.fits_sizes import require_possible_sizes
from starsweep.readers.table import Table, capitals, from_astropy, plain, with_masks, yaml_header

MOST_BYTES = 4 * 2**30  # of text, and of anything once it is unzipped


def require_size(size: int) -> None:
    if size > MOST_BYTES:
        limit = MOST_BYTES // 2**30
        raise StarsweepError(f"over the limit of {limit} GiB; split it, or use uncompressed FITS")


@contextmanager
def fits_hdus(file: IO[bytes]) -> Iterator[Any]:
    from astropy.io import fits

    require_possible_sizes(file)
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        with fits.open(file, lazy_load_hdus=False) as hdus:
            end = hdus[-1].fileinfo()
            if size <= end["datLoc"] + end["datSpan"] - 2880:
                raise StarsweepError("the file is cut short")
            if size >= end["datLoc"] + end["datSpan"] + 80 and _starts_header(file, end):
                raise StarsweepError("the file is cut short, inside a header")
            yield hdus
    except fits.VerifyError as error:
        raise StarsweepError(f"a damaged FITS header ({str(error).strip()})") from error


def _starts_header(file: IO[bytes], last: dict[str, int]) -> bool:
    file.seek(last["datLoc"] + last["datSpan"])
    return file.read(8) == b"XTENSION"


class Keywords(Mapping[str, Any]):
    """The keywords of FITS headers, parsed on demand, as some have thousands.

    The first header that has a keyword gives it. A damaged card counts as absent.
    """

    def __init__(self, *headers: Any) -> None:
        self._headers = headers

    def __getitem__(self, keyword: str) -> Any:
        from astropy.io.fits import VerifyError

        for header in self._headers:
            with suppress(KeyError, VerifyError):
                return header[keyword]
        raise KeyError(keyword)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(keyword for header in self._headers for keyword in header))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _fits_column(data: Any, column: Any) -> Any:
    if column.format.format == "A":
        return np.asarray(data)[column.name]  # as bytes, which stay on the disk until they are used
    values = np.asarray(data[column.name])
    return np.ma.masked_equal(values, column.null) if isinstance(column.null, int) else values


def fits_tables(hdus: Any) -> list[Table]:
    tables = []
    for index, hdu in enumerate(hdus):
        if hdu.is_image or not hasattr(hdu, "columns") or hdu.data is None:
            continue
        columns = {column.name: _fits_column(hdu.data, column) for column in hdu.columns}
        units = {column.name: column.unit or "" for column in hdu.columns}
        meta = Keywords(hdu.header, hdus[0].header)
        tables.append(Table(with_masks(columns), units, meta, hdu.name or f"extension {index}"))
    return tables


def _fits(file: IO[bytes]) -> list[Table]:
    with fits_hdus(file) as hdus:
        return fits_tables(hdus)


def _votable(file: IO[bytes]) -> list[Table]:
    from astropy.io import votable

    content = file.read(MOST_BYTES + 1)
    require_size(len(content))
    # astropy would fetch the address, and a file of data should not reach the network.
    if b"STREAM" in content and any(
        b"href" in s.partition(b">")[0] for s in content.split(b"STREAM")
    ):
        raise StarsweepError("its data are in another file; save it as a self-contained VOTable")
    tables = []
    for element in votable.parse(io.BytesIO(content), verify="ignore").iter_tables():
        table = from_astropy(element.to_table(use_names_over_ids=True))
        meta = capitals({parameter.name: parameter.value for parameter in element.params})
        meta |= {f"TUCD{count}": field.ucd or "" for count, field in enumerate(element.fields, 1)}
        tables.append(Table(table.columns, table.units, meta, element.name or ""))
    return tables


def _hdf5_group(group: Any, inherited: dict[str, Any], seen: set[Any]) -> Iterator[Table]:
    """Each compound dataset is a table, and so are a group's plain datasets together."""
    import h5py

    seen.add(group)  # Links may lead back to it.
    meta = inherited | capitals({name: plain(value) for name, value in group.attrs.items()})
    own = [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
    datasets = {name: group[name] for name in own if isinstance(group[name], h5py.Dataset)}
    require_size(sum(dataset.nbytes for dataset in datasets.values()))
    meta |= capitals({name: plain(item[()]) for name, item in datasets.items() if not item.shape})
    columns, units = {}, {}
    for name, dataset in datasets.items():
        if dataset.dtype.names:
            described = datasets.get(f"{name}.__table_column_meta__")
            header = ({}, {}) if described is None else yaml_header(described.asstr("utf-8")[:])
            stated = meta | capitals({k: plain(v) for k, v in dataset.attrs.items()}) | header[1]
            rows = dataset[:]
            fields = with_masks({field: rows[field] for field in rows.dtype.names})
            yield Table(fields, header[0], stated, name)
        elif dataset.shape and not name.endswith("__table_column_meta__"):
            columns[name] = dataset[:]
            units[name] = str(plain(dataset.attrs.get("unit", dataset.attrs.get("units"))))
    if columns:
        yield Table(columns, units, meta, group.name.strip("/"))
    for name in own:
        if isinstance(group[name], h5py.Group) and group[name] not in seen:
            yield from _hdf5_group(group[name], meta, seen)


def _hdf5(file: IO[bytes]) -> list[Table]:
    import h5py

    with h5py.File(file) as root:
        return list(_hdf5_group(root, {}, set()))


def _parquet(file: IO[bytes]) -> list[Table]:
    with needs_extra("parquet"):
        import pyarrow
        from pyarrow import parquet

    try:
        content = parquet.ParquetFile(file).read(use_threads=False)
        content.validate(full=True)
    except pyarrow.ArrowException as error:
        raise OSError(error) from error
    columns = {}
    for name, column in zip(content.column_names, content.columns, strict=True):
        if pyarrow.types.is_integer(column.type) and column.null_count:
            column = column.cast(pyarrow.string())  # as floats, long IDs would lose digits
        columns[name] = column.to_numpy(zero_copy_only=False)
    described = (content.schema.metadata or {}).get(b"table_meta_yaml")
    header = yaml_header(described.decode().splitlines()) if described else ({}, {})
    return [Table(with_masks(columns), header[0], header[1])]


class Format(NamedTuple):
    start: bytes  # a regular expression for a file's first bytes
    read: Callable[[IO[bytes]], list[Table]]


FORMATS = {
    # A FITS header that was saved as text has lines.
    "FITS": Format(rb"SIMPLE  =(?![^\n]{0,72}\n)", _fits),
    "HDF5": Format(rb"\x89HDF", _hdf5),
    "VOTable": Format(rb"(?s)[\xef\xbb\xbf\s]*(?=<).*<VOTABLE", _votable),
    "Parquet": Format(rb"PAR1", _parquet),
}
