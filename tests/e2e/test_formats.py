"""Image files read as the arrays that were written, or are refused with the reason."""

import gzip
import io
import re
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from daemon import assert_problem, npy
from image_files import (
    dicom,
    item,
    jpeg_tiff,
    metaimage,
    nifti,
    nrrd_file,
    pages,
    picture,
    ramp,
    retagged,
    saved,
    tarred,
    tiff,
    zipped,
)
from PIL import Image
from pydicom import uid
from sample_images import RGB, SAMPLES, TRESTLE, VOLUME, mirax


@pytest.fixture
def read(server):
    """Asserts the values and type that a file gives, and returns the answer's facts about it and its warnings."""

    def read_as(file, expected, **params):
        answer = server.run("convert", file, **params)
        np.testing.assert_array_equal(answer.output("image"), expected, strict=True)
        return answer["inputs"]["image"] | {"warnings": " ".join(answer["warnings"])}

    return read_as


@pytest.fixture
def refused(server):
    return lambda file, word, status=422, **params: assert_problem(server.post("convert", file, **params), status, word)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_reads_whole_and_cropped(read, name):
    file, expected, params = SAMPLES[name]()
    assert read(file, expected, **params)["format"] == name.split()[0]
    box = [slice(length // 3, length - length // 4) for length in expected.shape]
    read(file, expected[tuple(box)], crop=",".join(f"{part.start}:{part.stop}" for part in box), **params)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_short_is_refused_or_still_right(server, rng, name):
    file, expected, params = SAMPLES[name]()
    statuses = set()
    for size in (*rng.integers(1, len(file), 5), len(file) // 8):
        response = server.post("convert", file[:size], format="npy", **params)
        statuses.add(response.status_code)
        if response.ok:
            np.testing.assert_array_equal(np.load(io.BytesIO(response.content)), expected, err_msg=f"{size} bytes")
    assert statuses in ({422}, {200, 422})


@pytest.mark.parametrize("name", SAMPLES)
def test_changed_bytes_never_bring_the_worker_down(server, rng, name):
    file, expected, params = SAMPLES[name]()
    corner = ",".join(["0:1"] * expected.ndim)
    worker = server.request("GET", "/v1/status").json()["workers"][0]["pid"]
    for _ in range(6):
        changed = np.frombuffer(file, np.uint8).copy()
        changed[rng.integers(0, min(len(file), rng.choice([200, 600, 10**6])), 3)] = rng.choice([0, 1, 57, 127, 255], 3)
        assert server.post("convert", changed.tobytes(), crop=corner, **params).status_code in (200, 413, 422)
    assert server.request("GET", "/v1/status").json()["workers"][0]["pid"] == worker


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i4"])
def test_deflated_differences_add_up(read, rng, dtype, order):
    colours = rng.integers(0, np.iinfo(dtype).max, (19, 23, 3)).astype(dtype)
    file = tiff(colours, "rgb", byteorder=order, compression="zlib", predictor=True, rowsperstrip=8)
    read(file, colours[..., 1], channel=1)


def test_floats_are_read_through_their_own_predictor(read):
    values = (VOLUME[0] / 7).astype("f4")
    read(picture(values, "TIFF", compression="tiff_adobe_deflate", tiffinfo={317: 3}), values)


@pytest.mark.parametrize("stored", ["<f2", ">f4"])
def test_the_float_predictor_steps_from_pixel_to_pixel(read, stored):
    values = (RGB / 7).astype(stored)
    planes = values.astype(">" + stored[1:]).view("u1").reshape(len(RGB), -1, values.itemsize).swapaxes(1, 2)
    differences = np.diff(planes.reshape(len(RGB), -1, 3), axis=1, prepend=np.zeros((len(RGB), 1, 3), "u1"))
    whole = {"shape": RGB.shape, "dtype": stored.replace("f", "i"), "byteorder": stored[0], "predictor": True}
    file = tiff(iter([zlib.compress(differences.tobytes())]), "rgb", compression="zlib", **whole)
    read(retagged(file, Predictor=3, SampleFormat=(3, 3, 3)), values[..., 1].astype("f4"), channel=1)


def flipped(file, offset):
    return file[:offset] + bytes([file[offset] ^ 0x55]) + file[offset:][1:]


def test_checksums_count(refused):
    refused(flipped(gzip.compress(npy(VOLUME)), -6), "corrupt")
    refused(flipped(zipped([npy(VOLUME)], zipfile.ZIP_STORED), 500), "corrupt")
    refused(flipped(zipped([npy(VOLUME)]), 14), "corrupt")
    refused(flipped(picture(RGB, "PNG"), -14), "corrupt")
    refused(flipped(tiff(VOLUME[0], compression="zlib"), -1), "corrupt")
    too_long = iter([zlib.compress(bytes(16 * 16 + 9))])
    refused(tiff(too_long, shape=(16, 16), dtype="u1", tile=(16, 16), compression="zlib"), "corrupt")
    refused(metaimage(VOLUME.shape, CompressedData=True) + flipped(zlib.compress(VOLUME), -1), "corrupt")


class Pipe(io.BytesIO):
    """A zip that is written to one has each checksum after its data."""

    def seek(self, *_):
        raise OSError


@pytest.mark.parametrize("file_type", [io.BytesIO, Pipe])
def test_a_zip_may_mix_its_methods(read, refused, file_type):
    methods = zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(file := file_type(), "w") as archive:
        for z, (plane, method) in enumerate(zip(VOLUME, methods, strict=True)):
            archive.writestr(f"{'long' * 300 * (z == 3)}{z}", npy(plane), method)
    read(file.getvalue(), VOLUME)
    refused(flipped(file.getvalue(), file.getvalue().index(VOLUME[1].tobytes())), "corrupt")


def test_a_jpeg_2000_that_lacks_a_tile_is_not_filled_in(read, refused):
    def wrapped(stream):
        return dicom(RGB[..., 0], syntax=uid.JPEG2000Lossless, frames=[stream])

    stream = picture(RGB[..., 0], "JPEG2000", no_jp2=True, tile_size=(32, 32))
    read(wrapped(stream), RGB[..., 0])
    for end in (b"", b"\xff\xd9"):
        refused(wrapped(stream[: stream.rindex(b"\xff\x90\0\x0a")] + end), "corrupt")
    refused(wrapped(stream[:-40]), "corrupt")


def test_a_jpeg_that_ends_early_is_refused_in_every_container(refused):
    short = picture(RGB[:32, :32, 0], "JPEG", quality=95)[:-200] + b"\xff\xd9"
    refused(short, "corrupt")
    refused(jpeg_tiff([short], (32, 32), (32, 32)), "corrupt")
    refused(dicom(RGB[:32, :32, 0], syntax=uid.JPEGBaseline8Bit, frames=[short]), "corrupt")
    small = picture(RGB[:16, :32, 0], "JPEG")
    refused(jpeg_tiff([small], (32, 32), (32, 32)), "corrupt")
    refused(dicom(RGB[:32, :32, 0], syntax=uid.JPEGBaseline8Bit, frames=[small]), "corrupt")


def test_an_rle_frame_is_neither_filled_in_nor_read_past_its_end(refused):
    def wrapped(pixels, *starts):
        frame = struct.pack("<16I", len(starts), *starts, *[0] * (15 - len(starts))) + b"\x81\x07"
        return dicom(pixels, syntax=uid.JPEGBaseline8Bit, frames=[frame]).replace(b"1.2.4.50", b"1.2.5\0\0\0")

    refused(wrapped(RGB[..., 0], 64), "corrupt")
    refused(wrapped(np.zeros((8000, 8000), "u2"), 64, 2**31), "does not decode")


def test_axes_name_what_is_stored(read, refused):
    stack = ramp(2, 3, 5, 7)
    refused(stack, "axes")
    refused(stack, "axes", axes="zyx")
    refused(stack, "frame", axes="tzyx")
    refused(stack, "frame", axes="tzyx", frame=2)
    for wrong in ("zzyx", "abc", "zx", "zy"):
        refused(stack, "axes", 400, axes=wrong)
    read(stack, stack[:, 2].transpose(2, 0, 1), axes="ycxz", channel=2)
    refused(tiff(stack), "axes")
    read(tiff(stack, compression="zlib"), stack[1].T, axes="txyz", frame=1)
    read(tiff(stack, metadata={"axes": "ZCYX"}), stack[:, 1], channel=1)
    read(tiff(VOLUME.view("u2"), "rgb", planarconfig="separate"), VOLUME.view("u2"), axes="zyx")
    for word, value in (("series", "other"), ("frame", 1), ("pyramid_level", 1)):
        refused(VOLUME, word, **{word: value})


def test_transposing_moves_the_spacing_with_its_axis(read):
    assert read(nifti(VOLUME, np.diag([1, 2, 3, 1])), VOLUME.T, axes="xyz")["spacing"] == [1, 2, 3]


def test_unlike_tiff_pages_are_series(read, refused):
    file = pages((VOLUME[0], {}), (RGB[..., 0], {}), (VOLUME[1], {"compression": "zlib"}))
    refused(file, "1 (40 x 56)")
    refused(file, "series", series=2)
    read(file, VOLUME[:2], series=0)
    read(file, RGB[..., 0], series=1)


@pytest.mark.parametrize("compression", ["PACKBITS", "LERC"])
def test_a_predictor_that_libtiff_would_ignore_is_refused(refused, compression):
    file = tiff(VOLUME[0], compression="zlib", predictor=True)
    refused(
        retagged(file, Compression=tifffile.COMPRESSION[compression]),
        "predictor" if compression == "PACKBITS" else "format",
    )


def test_the_axes_that_tifffile_names_are_believed(read, refused):
    def named(array, axes, **options):
        return tiff(array, metadata={"axes": axes}, **options)

    planes, as_colours = ramp(4, 8, 9, dtype=np.uint16), {"photometric": "rgb", "planarconfig": "separate"}
    refused(named(planes, "CYX"), "channel")
    refused(named(planes, "TYX"), "frame")
    read(named(planes, "TYX"), planes, axes="zyx")
    read(named(ramp(8, 9, 5), "YXC"), ramp(8, 9, 5)[..., 4], channel=4)
    read(named(planes, "CYX", **as_colours), planes[3], channel=3)
    for depth in (3, 4):
        assert not read(named(planes[:depth], "ZYX", **as_colours), planes[:depth])["warnings"]
    assert "grey" in read(named(np.dstack([planes[0]] * 4), "YXC", photometric="rgb"), planes[0])["warnings"]


def test_no_array_of_four_axes_passes_for_a_volume(read, refused):
    movie, shaped = ramp(2, 5, 8, 9), {"metadata": {}}
    refused(pages((movie, shaped), (movie, shaped)), "2, 2, 5, 8, 9")
    refused(tiff(movie, description="a note of the user's"), "axes")
    later = pages((VOLUME[0, :7, :7], shaped), (movie, shaped))
    refused(later, "axes", series=1)
    read(later, movie[1], series=1, axes="tzyx", frame=1)


def test_imagej_states_an_order_and_a_calibration(read):
    def described(array, **fields):
        text = "".join(f"{name}={value}\n" for name, value in {"ImageJ": "1.54f", **fields}.items())
        return tiff(array, description=text, metadata=None)

    stack = ramp(2, 3, 8, 9, dtype=np.uint16)
    read(described(stack, images=6, channels=2, slices=3, order="zct"), stack[1], channel=1)
    assert "1 x value -32768" in read(described(stack[0], cf=0, c0=-32768.0, c1=1.0), stack[0])["warnings"]


def test_a_zeiss_lsm_has_time_points_channels_and_spacing(read, refused):
    movie = ramp(2, 3, 4, 8, 9, dtype=np.uint8)
    record = struct.pack("<I9i6dH", 0x400494C, 90, 9, 8, 3, 4, 2, 1, 2, 2, 25e-8, 5e-7, 2e-6, 0, 0, 0, 6)
    layout = {"photometric": "rgb", "planarconfig": "separate"}
    contents = []
    for planes in movie.reshape(6, 4, 8, 9):
        contents.append((planes, layout | {"extratags": [(34412, "B", len(record), record)]}))
        contents.append((planes[:3, :2, :2], layout | {"subfiletype": 1}))
    refused(pages(*contents), "frame")
    refused(pages(*contents), "4 channels", frame=1)
    refused(pages(*contents[:6]), "truncated")
    facts = read(pages(*contents), movie[1, :, 3], frame=1, channel=3)
    assert facts["spacing"] == pytest.approx([2, 0.5, 0.25]) and facts["unit"] == "um"


def test_a_metamorph_stack_has_one_page_for_all_planes(read, refused):
    def stack(distance):
        records = [(33629, "2I", len(VOLUME), [distance, 1] * len(VOLUME))]
        return tiff(VOLUME[0], metadata=None, extratags=records) + VOLUME[1:].tobytes()

    read(stack(2), VOLUME)
    read(stack(0), VOLUME[2], frame=2)
    refused(stack(2)[:-1], "truncated")


def test_the_pages_of_a_qptiff_are_channels(read, refused):
    file = pages(*[(plane, {"description": "<PerkinElmer-QPI-ImageDescription/>"}) for plane in VOLUME])
    refused(file, "channel")
    read(file, VOLUME[2], channel=2)


def test_subifds_are_levels_with_their_own_spacing(read, refused):
    sizes = {"axes": "ZYX", "PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    options = {"photometric": "minisblack", "tile": (16, 16)}
    coarse = VOLUME[:, ::3, ::5]
    file = pages(
        (VOLUME, options | {"subifds": 1, "metadata": sizes}), (coarse, options | {"subfiletype": 1}), ome=True
    )
    facts = read(file, coarse, pyramid_level=1)
    assert (facts["spacing"], facts["unit"]) == (pytest.approx([2000, 1500, 1250]), "nm")
    refused(file, "pyramid_level", pyramid_level=2)


def test_an_ome_set_finds_its_files_only_in_its_archive(read, refused):
    def part(z):
        runs = "".join(
            f'<TiffData FirstZ="{k}" IFD="0"><UUID FileName="{"ba"[k]}.tif">urn:{k}</UUID></TiffData>' for k in range(2)
        )
        pixels = f'<Pixels DimensionOrder="XYZCT" SizeX="35" SizeY="21" SizeZ="2" SizeC="1" SizeT="1">{runs}</Pixels>'
        return tiff(VOLUME[z], description=f'<OME UUID="urn:{z}"><Image>{pixels}</Image></OME>', metadata=None)

    read(zipped({"set/b.tif": part(0), "set/a.tif": part(1)}), VOLUME[:2])
    refused(part(0), "archive")
    pointer = tiff(VOLUME[1], description='<OME><BinaryOnly MetadataFile="b.tif"/></OME>', metadata=None)
    read(zipped({"b.tif": part(0), "a.tif": pointer}), VOLUME[:2])


def test_a_tiff_whose_pages_loop_is_refused(refused):
    file = tiff(VOLUME[0], metadata=None)
    link = 10 + 12 * struct.unpack_from("<H", file, 8)[0]
    refused(file[:link] + struct.pack("<I", 8) + file[link + 4 :], "corrupt")


def test_a_tile_that_was_never_written_is_white_only_in_a_slide(read, refused):
    def sparse(description):
        tiles = iter([RGB[:16, :16], None])
        return tiff(tiles, "rgb", shape=(16, 32, 3), dtype="u1", tile=(16, 16), description=description, metadata=None)

    refused(sparse(None), "never written")
    facts = read(sparse("Aperio\n|MPP = 0.25"), np.c_[RGB[:16, :16, 1], np.full((16, 16), 255, "u1")], channel=1)
    assert (facts["format"], facts["spacing"], facts["unit"]) == ("slide", [0.25, 0.25], "um")


@pytest.mark.parametrize(("compression", "mode"), [(33005, "RGB"), (33003, "YCbCr")])
def test_an_aperio_level_in_jpeg_2000_is_not_interpolated(server, compression, mode):
    def level(pixels):
        padded = np.pad(pixels, [(0, -pixels.shape[0] % 512), (0, -pixels.shape[1] % 512), (0, 0)])
        tiles = np.hsplit(np.array(Image.fromarray(padded).convert(mode)), padded.shape[1] // 512)
        layout = {"shape": pixels.shape, "dtype": "u1", "tile": (512, 512), "compression": "zlib"}
        return (picture(tile, "JPEG2000", no_jp2=True) for tile in tiles), layout | {"description": "Aperio|MPP = 1"}

    finest = ramp(7, 1201, 3, dtype=np.uint8)
    file = retagged(pages(level(finest), level(finest[::2, ::2])), Compression=compression)
    for channel in range(3):
        image = server.run("convert", file, pyramid_level=1, channel=channel).output("image")
        np.testing.assert_allclose(image, finest[::2, ::2, channel], atol=0 if mode == "RGB" else 3)


def test_a_level_that_is_a_page_has_its_stored_values(read):
    wide = ramp(16, 1100, 3, dtype=np.uint8)
    file = pages(
        *[
            (level, TRESTLE | {"tile": (16, 16), "compression": "zlib"})
            for level in (np.tile(wide, (3, 3, 1))[1:, 1:], wide)
        ]
    )
    read(file, wide[..., 0], pyramid_level=1, channel=0)


def test_a_philips_slide_loses_its_padding_and_may_lack_its_first_tile(read):
    def attribute(name, content):
        return f'<Attribute Name="{name}">{content}</Attribute>'

    def objects(name, *contents):
        listed = "".join(f'<DataObject ObjectType="PixelDataRepresentation">{one}</DataObject>' for one in contents)
        return attribute(name, f"<Array>{listed}</Array>")

    spacings = [attribute("DICOM_PIXEL_SPACING", f'"{mm}" "{mm}"') for mm in (0.001, 0.002)]
    scan = (
        attribute("PIM_DP_IMAGE_TYPE", "WSI")
        + spacings[0]
        + objects("PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE", *spacings)
    )
    description = f'<DataObject ObjectType="DPUfsImport">{objects("PIM_DP_SCANNED_IMAGES", scan)}</DataObject>'
    tile = picture(RGB[:16, :16], "JPEG", subsampling=0)
    layout = {"dtype": "u1", "tile": (16, 16), "compression": "zlib", "software": "Philips DP v1.0"}
    file = pages(
        (iter([tile] * 3), layout | {"shape": (16, 48, 3), "description": description}),
        (iter([b"", tile]), layout | {"shape": (16, 32, 3), "subfiletype": 1}),
    )
    expected = np.c_[np.full((8, 16), 255, "u1"), np.array(Image.open(io.BytesIO(tile)))[:8, :8, 2]]
    facts = read(retagged(file, Compression=7, PhotometricInterpretation=6), expected, pyramid_level=1, channel=2)
    assert facts["spacing"] == [2, 2]


def test_a_slide_of_many_files_reaches_only_its_archive(start, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    daemon, members = start(environment={"TMPDIR": str(temporary)}), mirax(RGB[:32, :48], 16)
    (tmp_path / "Data0000.dat").write_bytes(members["a/Data0000.dat"])
    assert daemon.run("convert", zipped(members))["inputs"]["image"]["spacing"] == [0.5, 0.25]
    assert_problem(daemon.post("convert", members["a/Slidedat.ini"]), 422, "archive")
    del members["a/Data0000.dat"]
    for key in (b"FILE_0", b" FILE_0"):
        index = members["a/Slidedat.ini"].replace(b"FILE_0=", key + b"=../../../")
        assert_problem(daemon.post("convert", zipped(members | {"a/Slidedat.ini": index})), 422)
    daemon.stop()
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("hole", [0, 2**32])
def test_an_ndpi_may_lie_past_4_gib(start, tmp_path, hole):
    stream = picture(RGB[:32, :48], "JPEG", subsampling=0, restart_marker_rows=1)
    tags = {256: 48, 257: 32, 259: 7, 273: 12, 278: 32, 279: len(stream), 65420: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    entries += struct.pack("<HHIfHHIi", 65421, 11, 1, 20, 65424, 9, 1, 0)  # the lens, and the focal plane
    high_words = struct.pack("<9I", 0, 0, 0, hole >> 32, 0, 0, 0, 0, 0)
    with (tmp_path / "slide").open("wb") as file:
        file.write(b"II*\0" + struct.pack("<Q", hole + 12 + len(stream)))
        file.seek(hole + 12)
        file.write(stream + b"\x09\0" + entries + bytes(8) + high_words)
    answer = start("--data-root", tmp_path).run("convert", image=f"file:{tmp_path}/slide", channel=1)
    np.testing.assert_array_equal(answer.output("image"), np.array(Image.open(io.BytesIO(stream)))[..., 1])


def test_a_large_slide_is_not_copied_for_a_crop(start, tmp_path):
    file, expected, params = SAMPLES["slide through OpenSlide"]()
    (tmp_path / "slide").write_bytes(file + bytes(40 << 20))
    answer = start("--data-root", tmp_path).run("convert", image=f"file:{tmp_path}/slide", **params)
    np.testing.assert_array_equal(answer.output("image"), expected)
    assert max(answer["memory"].values()) < 20 << 20


@pytest.mark.parametrize(
    ("stored", "slope", "intercept", "result"),
    [
        ("u1", 2, -1, "i2"),
        ("u2", 1, 32000, "i2"),
        ("i2", 1000, 0, "i4"),
        ("i4", 2**24, 5, "i8"),
        ("i2", 0.5, 0, "f4"),
        ("u4", 1, 0.25, "f8"),
        ("f4", 2, 0, "f4"),
    ],
)
def test_a_slope_gives_the_first_type_that_holds_the_results(read, stored, slope, intercept, result):
    file = nifti(VOLUME.astype(stored), scl_slope=slope, scl_inter=intercept)
    read(file, (VOLUME.astype(float) * slope + intercept).astype(result))


def test_units_are_kept_or_become_millimetres(read):
    for code, unit, scale in ((1, "mm", 1000), (3, "um", 1), (0, "mm", 1)):
        facts = read(nifti(VOLUME, np.diag([1, 2, 3, 1]), xyzt_units=code), VOLUME)
        assert (facts["spacing"], facts["unit"]) == ([3 * scale, 2 * scale, scale], unit)
    facts = read(nrrd_file(VOLUME, spacings=[1, 2, 3], units=["cm"] * 3), VOLUME)
    assert (facts["spacing"], facts["unit"]) == ([30, 20, 10], "mm")
    assert read(nrrd_file(VOLUME, spacings=[1, 2, 3]), VOLUME)["unit"] is None


def test_a_position_that_spans_no_volume_is_dropped(read):
    facts = read(nifti(VOLUME, np.eye(4), srow_x=[1, 1, 0, 0], srow_y=[0, 0, 0, 0]), VOLUME)
    assert "origin" not in facts and "position" in facts["warnings"]


def test_a_blank_sform_leaves_the_spacing_to_pixdim(read):
    facts = read(nifti(VOLUME, sform_code=1, pixdim=[1, 2, 3, 4, 1, 1, 1, 1]), VOLUME)
    assert facts["spacing"] == [4, 3, 2] and "position" in facts["warnings"]


def test_slices_from_several_folders_are_warned_of(read):
    first, second = tiff(VOLUME[0]), tiff(VOLUME[1])
    assert "folders" in read(zipped({"images/1.tif": first, "masks/1.tif": second}), VOLUME[:2])["warnings"]
    assert not read(zipped({"images/1.tif": first, "images/2.tif": second}), VOLUME[:2])["warnings"]


def test_pictures_that_would_mislead_are_refused(read, refused):
    refused(picture(RGB, "JPEG", "CMYK"), "CMYK")
    refused(tiff(VOLUME * np.complex64(1j)), "complex")
    refused(nifti(VOLUME * np.complex64(1j)), "complex")
    animation = picture(RGB[..., 0], "PNG", save_all=True, append_images=[Image.fromarray(RGB[..., 1])])
    refused(animation, "frame")
    read(animation, RGB[..., 0], frame=0)


def test_an_archive_skips_clutter_but_no_damage(read, refused):
    slices = {f"s{z}.tif": tiff(plane) for z, plane in enumerate(VOLUME)}
    read(zipped(slices | {".hidden/s9.tif": b"", "notes.json": b"[1]", "LOCKFILE": b"", "folder/": b""}), VOLUME)
    refused(zipped(slices | {"s9.tif": b"lost"}), "corrupt")
    refused(zipped({f"IM{z}": dicom(plane, z) for z, plane in enumerate(VOLUME)} | {"IM4": bytes(60)}), "corrupt")
    refused(zipped(slices | {"s9.tif": tiff(VOLUME[0, 1:])}), "shape")
    refused(zipped([tiff(VOLUME), tiff(VOLUME)]), "shape")
    refused(zipped({"README": b"Hello"}), "no image")
    refused(zipped({}), "no image")
    one_slice = len(tarred({"s0.tif": slices["s0.tif"]}).rstrip(b"\0")) // 512 * 512 + 512
    refused(tarred(slices)[:one_slice], "truncated")


def test_a_header_takes_a_file_from_another_folder_only_if_there_is_one(read, refused):
    members = {"v.mhd": metaimage(VOLUME.shape, "/scans/v.raw"), "a/V.RAW": VOLUME.tobytes(), "b/w.raw": b"?"}
    read(zipped(members), VOLUME)
    refused(zipped(members | {"c/v.raw": VOLUME.tobytes()}), "archive")


def test_expansion_is_counted_over_all_members(start):
    small, plane = start("--max-upload", "1M"), npy(np.zeros((600, 600), "u1"))
    assert small.post("convert", zipped([plane] * 2)).ok
    for file in (
        zipped([plane] * 3),
        tarred({str(z): gzip.compress(plane) for z in range(3)}),
        gzip.compress(plane) * 3,
    ):
        assert_problem(small.post("convert", file), 413, "max-upload")
    assert small.post("convert", saved(np.savez_compressed, big=np.zeros(10**6), small=VOLUME), series="small").ok


def test_ecc_streams_a_compressed_stack_larger_than_memory(start, server, rng):
    plane = np.kron(rng.integers(0, 9, (16, 16)), np.ones((64, 64))).astype("u1")
    strips = [zlib.compress(rows) for rows in plane.reshape(16, -1)] * 96
    file = tiff(iter(strips), shape=(96, *plane.shape), dtype="u1", rowsperstrip=64, compression="zlib")
    streamed = start("--host-memory", "48M").run("ecc", file).output("curve")
    np.testing.assert_array_equal(streamed, server.run("ecc", plane).output("curve"))


def test_a_dataset_leaves_series_and_frame_for_later(server):
    file = saved(np.savez, note=np.int8(1), scan=VOLUME)
    dataset = server.request("POST", "/v1/datasets", data=file).json()
    assert dataset["shape"] == list(VOLUME.shape)
    assert_problem(server.post("convert", image=f"dataset:{dataset['id']}"), 422, "note, scan")
    assert server.post("convert", image=f"dataset:{dataset['id']}", series="scan").ok


def test_tilted_slices_keep_their_places(read):
    files = [dicom(plane, 0, ImagePositionPatient=[0, z, 2 * z]) for z, plane in enumerate(VOLUME)]
    facts = read(zipped(files), VOLUME)
    assert "tilt" in facts["warnings"] and facts["spacing"] == [2, 0.5, 0.25]
    np.testing.assert_allclose(np.multiply(facts["direction"][0], 2), [0, 1, 2])


def test_slices_shifted_within_their_plane_make_no_grid(read, refused):
    file = zipped([dicom(plane, 0, ImagePositionPatient=[3 * (z == 1), 0, z]) for z, plane in enumerate(VOLUME)])
    refused(file, "shifted by up to 3 mm")
    assert not read(file, VOLUME, spacing=1).get("origin")


@pytest.mark.parametrize("stated", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("keep_rgb", [False, True])
def test_a_jpeg_stream_knows_its_own_colours(server, stated, keep_rgb):
    colour = np.full((16, 16, 3), (200, 40, 90), np.uint8)
    stream = picture(colour, "JPEG", quality=100, keep_rgb=keep_rgb)
    file = dicom(colour, syntax=uid.JPEGBaseline8Bit, frames=[stream], PhotometricInterpretation=stated)
    np.testing.assert_allclose(server.run("convert", file, channel=0).output("image"), 200, atol=2)


def test_slices_that_share_a_uid_are_not_copies(read):
    read(zipped([dicom(plane, z, SOPInstanceUID="2.25.7") for z, plane in enumerate(VOLUME)]), VOLUME)


def test_frames_without_positions_are_time_points(read, refused):
    refused(dicom(VOLUME), "frame")
    assert read(dicom(VOLUME), VOLUME[2], frame=2)["unit"] is None
    read(dicom(VOLUME), VOLUME, axes="zyx")
    refused(dicom(VOLUME[0], 0, ImageType=["ORIGINAL", "MOSAIC"]), "mosaic")


def segmentation(slices, measures=None, **tags):
    """`slices` are pairs of a segment and a step of 2 mm. Each frame is filled with its number, from 1."""
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[10, 20, 2 * z])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=segment)],
        )
        for segment, z in slices
    ]
    measures = measures or {"SliceThickness": 3, "SpacingBetweenSlices": 2}
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.25], **measures)],
    )
    groups = {"PerFrameFunctionalGroupsSequence": frames, "SharedFunctionalGroupsSequence": [shared]}
    return dicom(filled(*range(1, len(slices) + 1)), SegmentationType="FRACTIONAL", **groups, **tags)


def filled(*values):
    return np.uint8([np.full(VOLUME.shape[1:], value) for value in values])


def test_the_segments_of_a_segmentation_stay_apart(read, refused):
    file = segmentation([(7, 3), (7, 2), (4, 0), (4, 1)])
    refused(file, "0 (segment 4), 1 (segment 7)")
    refused(file, "segments", frame=2)
    read(file, filled(3, 4), frame=0)
    assert read(file, filled(2, 1), frame=1)["origin"] == [10, 20, 4]
    refused(segmentation([(1, 0), (1, 0)], ImageOrientationSlide=[0, 1, 0, 1, 0, 0]), "tiles")


def test_the_slices_that_a_segmentation_leaves_out_are_empty(server, read, refused):
    read(segmentation([(1, 0), (1, 4), (1, 1)]), filled(1, 3, 0, 0, 2))
    refused(segmentation([(1, 0), (1, 1), (1, 3.5)]), "gap")
    scan = zipped([dicom(plane, 2 * z) for z, plane in enumerate(VOLUME)])
    answer = server.run("convert", image=scan, mask=segmentation([(1, 0), (1, 3)]))
    assert answer.output("mask").any(axis=(1, 2)).tolist() == [True, False, False, True] and not answer["warnings"]


def test_a_segmentation_of_thin_slices_far_apart_gets_no_blank_ones(read, refused):
    assert read(segmentation([(1, 0), (1, 1), (1, 2)], {"SliceThickness": 1}), filled(1, 2, 3))["spacing"][0] == 2
    refused(segmentation([(1, 0), (1, 1), (1, 3)], {"SliceThickness": 1}), "gap")
    read(segmentation([(1, 0), (1, 1), (1, 3)], {"SliceThickness": 2}), filled(1, 2, 0, 3))


def test_a_compressed_icon_is_not_the_image(read):
    stream = picture(RGB[..., 0], "JPEG2000", no_jp2=True)
    icon = item(Rows=2, Columns=2, BitsAllocated=8, PixelData=b"\xfe\xff\0\xe0\0\0\0\0\xfe\xff\0\xe0\2\0\0\0ab")
    icon["PixelData"].VR, icon["PixelData"].is_undefined_length = "OB", True
    read(dicom(RGB[..., 0], syntax=uid.JPEG2000Lossless, frames=[stream], IconImageSequence=[icon]), RGB[..., 0])


def test_endlessly_nested_dicom_sequences_are_refused(refused):
    nested = b"\x08\0\x40\x11SQ\0\0\xff\xff\xff\xff\xfe\xff\0\xe0\xff\xff\xff\xff" * 200_000
    refused(b"\x08\0\x05\0CS\0\0" + nested, "corrupt")


def test_a_dicom_element_gets_no_memory_for_what_it_only_declares(start):
    daemon, peaks_kb = start(), []
    status = Path(f"/proc/{daemon.request('GET', '/v1/status').json()['workers'][0]['pid']}/status")
    for length in (100, 2**32 - 2):
        file = b"\x08\0\x05\0OB\0\0" + struct.pack("<I", length) + bytes(64)
        assert_problem(daemon.post("convert", file), 422, "truncated")
        peaks_kb.append(int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]))
    assert peaks_kb[1] - peaks_kb[0] < 2**21


def test_a_long_list_of_frame_offsets_places_the_frames(read):
    dose = ramp(900, 2, 2)
    assert read(dicom(dose, 0, GridFrameOffsetVector=[-1.25 * z for z in range(900)]), dose[::-1])["spacing"][0] == 1.25


def test_the_libraries_say_nothing(start):
    daemon = start()
    for file, _, params in (make() for make in SAMPLES.values()):
        daemon.post("convert", file[: len(file) * 2 // 3] + bytes(len(file) // 3), **params)
    daemon.stop()
    lines = daemon.log.read_text().splitlines()
    assert lines and all(re.match(r"\S+Z \w+ \w+=", line) and "Roe" not in line for line in lines)
