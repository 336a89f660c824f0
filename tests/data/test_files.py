import bz2
import gzip
import lzma
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta

import h5py
import hdf5storage
import numpy as np
import polars as pl
import pytest
import scipy.io
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from aidif import AidifError, load_logs
from aidif.cli import main

TIMES = np.arange(40) / 100
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture(scope="module")
def frame(plant):
    return pl.DataFrame({"t": TIMES, "y": plant[0], "u": plant[1]})


@settings(max_examples=150)
@given(data=st.data())
def test_any_layout_order_and_encoding_gives_the_same_episodes(
    tmp_path_factory, plant, check, data
):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    separator = pick(",", ";", "\t", "|", "  ")
    mark, quote = pick(".", ","), pick("", '"')
    quote = '"' if mark == separator else quote
    start, form = (
        datetime(2024, 12, 31, 23, 45),
        pick("", "%Y-%m-%dT%H:%M:%S", "%d.%m.%Y_%H:%M", "%H:%M:%S"),
    )
    times = [format(start + timedelta(minutes=i), form) if form else str(60 * i) for i in range(40)]
    y, u = ([str(value).replace(".", mark) for value in values] for values in plant)
    header, rows = ["time", "Höhe [m³]", "u"], list(zip(times, y, u, strict=True))
    if pick(False, True):
        rows = [
            (row[0], name, cell)
            for row in rows
            for name, cell in zip(header[1:], row[1:], strict=True)
        ]
        header, quote = ["time", "tag", "value"], '"' if separator == "  " else quote
    shuffled = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    rows = [rows, rows[::-1], shuffled][pick(0, 1, 2 * (form != "%H:%M:%S"))]
    order = data.draw(st.permutations(range(3)))
    lines = [separator.join(quote + row[i] + quote for i in order) for row in [header, *rows]]
    text = pick("\n", "\r\n", "\r").join([*pick([], ["Run 7 of the rig", ""]), *lines, ""])
    packing = pick(*PACKERS)
    path = tmp_path_factory.mktemp("logs") / f"log{pick('.csv', '.txt', '.042')}{packing}"
    path.write_bytes(PACKERS[packing](text.encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))))
    check(logs := load_logs(path, actions="u"), 60)
    assert logs.units == {"Höhe": "m³"}


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*'0123456789,,;\t\n\n\n ."[]():-/#e%', "t", "u", "tag", "value", "Bad", "2024-01-31 "]
        ),
        max_size=80,
    )
)
def test_only_our_own_error_comes_out_of_any_text(tmp_path_factory, pieces):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_text("".join(pieces))
    with suppress(AidifError):
        assert all(np.isfinite(e.observations).all() for e in load_logs(path).episodes)


def test_another_encoding_can_be_named(tmp_path, frame, said):
    (tmp_path / "a.csv").write_bytes(frame.rename({"y": "温度"}).write_csv().encode("cp932"))
    assert load_logs(tmp_path, actions="u", encoding="cp932").observation_names == ("温度",)
    assert "--encoding" in said(load_logs(tmp_path, actions="u"))


def test_a_stray_quote_loses_no_rows(load, plant, check):
    notes = ['"open' if row == 7 else '5" pipe' if row == 20 else "" for row in range(40)]
    check(load({"t": TIMES, "y": plant[0], "u": plant[1], "note": notes}, actions="u"), 0.01)


@pytest.mark.parametrize("separator", [",", ";"])
def test_rows_that_a_spreadsheet_saved_as_single_cells(load, frame, check, separator):
    lines = frame.with_columns(note=pl.lit("a" + separator)).write_csv(separator=separator).split()
    check(load(["[Data]", *('"' + x.replace('"', '""') + '"' for x in lines)], actions="u"), 0.01)


def test_a_comment_between_rows_splits_them(load, frame, said):
    lines = frame.write_csv().split()
    logs = load([*lines[:21], "# paused, 3 min, by Ann, twice, or so", *lines[21:]], actions="u")
    assert [len(episode) for episode in logs.episodes] == [19, 19]
    assert "line 22 (a comment)" in said(logs)


def test_the_header_again_as_a_footer(load, frame, check):
    lines = frame.rename({"y": "1.8V rail [V]"}).write_csv().split("\n")
    check(load([*lines, lines[0], ",Board: PCH,CPU"], actions="u"), 0.01)


@pytest.mark.parametrize("separator", [",", " "])
def test_a_last_line_that_was_cut_short(tmp_path, frame, check, said, separator):
    (tmp_path / "a.csv").write_text(frame.write_csv(separator=separator) + f"0.4{separator}1")
    check(logs := load_logs(tmp_path, actions="u"), 0.01)
    assert "cut short" in said(logs)


def test_campbell(load, frame, check):
    head = ["TOA5,mast,CR1000", "t,y,u", "s,Metres/Second,Volts", ",Avg,Smp"]
    check(logs := load([*head, *frame.write_csv().split()[1:]], "a.dat", actions="u"), 0.01)
    assert logs.units == {"y": "Metres/Second", "u": "Volts"}


def test_labview(load, plant, check):
    head = [
        "LabVIEW Measurement\t",
        "Separator\tTab",
        "***End_of_Header***\t",
        "\t",
        "Samples\t40\t40",
    ]
    head += ["Date\t2024/03/25\t2024/03/25", "Y_Unit_Label\tm\tV\t", "X_Dimension\tTime\tTime"]
    head += ["Delta_X\t0.05\t0.05\t", "***End_of_Header***\t\t\t", "X_Value\ty\tu\tComment"]
    logs = load(
        [*head, *(f"\t{y}\t{u}" for y, u in zip(*plant, strict=True))], "a.lvm", actions="u"
    )
    check(logs, 0.05)
    assert logs.units == {"y": "m", "u": "V"}


def test_a_workbook(tmp_path, plant, check, said):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d/m/yy h:mm"}) as book:
        book.add_worksheet("About").write_column(0, 0, ["Tank 7", "by Ann"])
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Exported from the historian")
        times = [datetime(2024, 3, 1) + timedelta(seconds=10 * step) for step in range(40)]
        for index, cells in enumerate(
            [["Time", "", *times], ["y", "m", *plant[0]], ["u", "V", *plant[1]]]
        ):
            sheet.write_column(3, 1 + index, cells)
        book.add_worksheet("Gains").write_column(0, 0, ["kp", 2, 3])
    check(logs := load_logs(tmp_path, actions="u"), 10)
    assert logs.units == {"y": "m", "u": "V"}
    assert "About" in said(logs) and "Gains" in said(logs)


def test_a_workbook_keeps_small_numbers_beside_words(tmp_path, plant):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["y", "Bad", *(1e-9 * plant[0])])
    np.testing.assert_allclose(
        load_logs(tmp_path).episodes[0].observations[:, 0], 1e-9 * plant[0], rtol=1e-6
    )


@pytest.mark.parametrize("save", [scipy.io.savemat, hdf5storage.savemat], ids=["5", "7.3"])
@pytest.mark.parametrize("shape", ["columns", "rows", "struct", "matrix"])
def test_matlab(tmp_path, frame, check, said, save, shape):
    vectors = {column.name: column.to_numpy()[:, None] for column in frame}
    variables = {
        "columns": vectors,
        "rows": {name: vector.T for name, vector in vectors.items()},
        "struct": {"out": vectors},
        "matrix": {"data": frame.to_numpy()},
    }[shape]
    save(str(tmp_path / "a.mat"), variables | {"gain": 2.0, "poles": np.array([0.3, 0.1, 0.2])})
    names = {"names": frame.columns} if shape == "matrix" else {}
    check(logs := load_logs(tmp_path, actions="u", **names), 0.01)
    assert "gain" in said(logs) and "poles" in said(logs)


def test_a_matlab_file_that_crashes_its_library_is_refused(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"y": TIMES})
    doubles, no_type = (np.array([kind, TIMES.nbytes], np.uint32).tobytes() for kind in (9, 0))
    path.write_bytes(path.read_bytes().replace(doubles, no_type))
    with pytest.raises(AidifError, match="is damaged"):
        load_logs(path)


def test_named_vectors_in_npz_and_hdf5(tmp_path, frame, check):
    vectors = {column.name: column.to_numpy() for column in frame}
    np.savez(tmp_path / "a.npz", **vectors)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(vectors)
    for path in tmp_path.iterdir():
        check(load_logs(path, actions="u"), 0.01)


def test_every_file_is_used_or_named(tmp_path, frame, capsys):
    for name in ("plain", "packed", "sheet", "zipped", "text", "pictures"):
        (tmp_path / name).mkdir()
    frame.write_csv(tmp_path / "plain/a.csv")
    (tmp_path / "packed/a.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    frame.write_excel(tmp_path / "sheet/a.xlsx")
    with zipfile.ZipFile(tmp_path / "zipped/a.zip", "w") as archive:
        archive.writestr("run/a.csv", frame.write_csv())
        archive.writestr("run/README.md", "Hello")
    frame.write_csv(tmp_path / "text/a.log", separator=" ")
    (tmp_path / "text/notes.txt").write_text("Ran 3 tests at 40 C\n")
    (tmp_path / "pictures/rig.png").write_bytes(b"\x89PNG")
    frame.write_csv(tmp_path / "loose.csv")
    main(["inspect", str(tmp_path / "*"), "--actions", "u"])
    printed = capsys.readouterr().out
    assert "packed (39), plain (39), sheet (39), text (39), zipped (39)" in printed
    assert all(name in printed for name in ("README.md", "notes.txt", "pictures", "loose.csv"))

    (tmp_path / "plain/b.tdms").write_bytes(b"TDSm\0\0")
    with pytest.raises(AidifError, match=r"b\.tdms looks like data"):
        load_logs(tmp_path, actions="u")


def test_a_matrix_that_is_too_wide_is_not_read(tmp_path, frame, check, said, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({column.name: column.to_numpy() for column in frame})
        file.create_dataset("spectra", (2_000, 2_000), "f4", chunks=True)
    check(logs := load_logs(tmp_path, observations="y", actions="u"), 0.01)
    assert "spectra (wider than" in said(logs)
    pl.DataFrame(np.zeros((3, 2_000))).write_parquet(tmp_path / "a.parquet")
    monkeypatch.delattr(pl.LazyFrame, "collect")
    for path in tmp_path.iterdir():
        with pytest.raises(AidifError, match="has 2,000 channels"):
            load_logs(path)


def test_limits_come_before_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr("aidif.data.formats.archives._ALWAYS_ALLOWED", 10**5)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0,0\n" * 10**5))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"0,0\n" * 10**5)
    np.savez_compressed(tmp_path / "a.npz", observations=np.zeros(10**5))
    scipy.io.savemat(tmp_path / "a.mat", {"a": {"y": np.zeros(10**5)}}, do_compression=True)
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD99999", 1)
    for path in tmp_path.iterdir():
        with pytest.raises(AidifError, match="more than the limit"):
            load_logs(path)


@pytest.mark.parametrize("suffix", ["xlsx", "mat", "csv.gz", "zip", "bag", "mcap", "db3", "ulg"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(b"\xff\x00 not a log" * 30)
    with pytest.raises(AidifError, match=f"a.{suffix}"):
        load_logs(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_wide_text_is_refused_by_its_header(tmp_path, monkeypatch, encoding):
    header = ",".join(["time", *(f"c{index}" for index in range(1_100))])
    rows = np.c_[np.arange(9), np.random.default_rng(0).random((9, 1_100))]
    np.savetxt(path := tmp_path / "a.csv", rows, "%.3f", ",", header=header, encoding=encoding)
    if encoding == "utf-8":
        assert load_logs(path, observations="c1?").transitions == 8
    monkeypatch.delattr("pathlib.Path.read_bytes")
    for observations in (None, "c*"):
        with pytest.raises(AidifError, match="has 1,100 channels"):
            load_logs(path, observations=observations)
    path.write_text("1," * 70_000, encoding=encoding)
    with pytest.raises(AidifError, match="more columns than the limit"):
        load_logs(path, observations=0)
