"""MergeContent, UnpackContent and CompressContent, beyond what NiFi's recorded answers show."""

import gzip
import io
import random
import tarfile
import warnings
import zipfile

import flows
import headrace as hr
import pytest
from harness import crash, die, line
from headrace.processors import CompressContent, MergeContent, SplitText, UnpackContent
from headrace.testing import Runner
from recordings import COMPRESSIONS, described, tarred, zipped

#: It is read in several pieces, even once it is compressed.
LARGE = random.Random(0).randbytes(600_000)
FORMATS = ["gzip", "deflate", "bzip2", "xz-lzma2", "lzma", "zstd"]


def through(processor, inputs, relationship="success"):
    with Runner(processor) as runner:
        runner.engine.send_many("in", inputs)
        return [(ff.read(), dict(ff.attributes)) for ff in runner.run().output(relationship)]


def refusal(processor, content):
    """Checks that the content fails, whole and with no output, and returns the reason."""
    with Runner(processor) as runner:
        runner.enqueue(content)
        [failed] = runner.run().output("failure")
        assert (failed.read(), runner.status.flowfiles_out) == (content, 1)
        return failed.attributes["error.message"]


def fragment(index, count, whole="w"):
    return f"{whole}{index}", {
        "fragment.identifier": whole,
        "fragment.index": str(index),
        "fragment.count": str(count),
    }


@pytest.mark.parametrize("format", FORMATS)
def test_compressed_content_comes_back_whole_and_damaged_content_not_at_all(format):
    [(packed, attributes)] = through(CompressContent(format), [LARGE])
    if format != "zstd":
        assert COMPRESSIONS[format.removesuffix("-lzma2")][2](packed) == LARGE
    assert through(CompressContent(mode="decompress"), [(packed, attributes)])[0][0] == LARGE
    for length in (1, len(packed) // 2, len(packed) - 3):
        refusal(CompressContent(format, mode="decompress"), packed[:length])
    if format != "lzma":  # which has no checksum
        flipped = packed[:1000] + bytes([packed[1000] ^ 1]) + packed[1001:]
        refusal(CompressContent(format, mode="decompress"), flipped)


@pytest.mark.parametrize("format", FORMATS)
def test_small_flowfiles_of_a_batch_are_compressed_and_decompressed_each_by_itself(format):
    contents = [b"a" * 100, b"", LARGE[:5000], b"b"]
    packed = [pair[0] for pair in through(CompressContent(format), contents)]
    packed.insert(1, packed[0][:-5])
    assert [pair[0] for pair in through(CompressContent(format, mode="decompress"), packed)] == contents


@pytest.mark.parametrize("format", FORMATS)
def test_content_that_expands_past_the_limit_fails(format):
    [(packed, _)] = through(CompressContent(format), [bytes(100_000)])
    assert through(CompressContent(format, mode="decompress", maximum_expanded_size=100_000), [packed])
    tight = CompressContent(format, mode="decompress", maximum_expanded_size=99_999)
    assert "maximum_expanded_size" in refusal(tight, packed)


def test_gzip_members_are_joined_and_what_follows_them_is_not_dropped():
    unzip = CompressContent("gzip", mode="decompress", update_filename=True)
    members = gzip.compress(b"one") + gzip.compress(b"two")
    [(content, attributes)] = through(unzip, [(members, {"filename": "a.txt.GZ", "mime.type": "x/y"})])
    assert (content, attributes["filename"], "mime.type" in attributes) == (b"onetwo", "a.txt", False)
    refusal(unzip, members + b"something else")


def test_a_compression_that_is_missing_here_does_not_pass_for_success():
    inputs = [(b"x", {"mime.type": "application/x-snappy-framed"})]
    [(_, attributes)] = through(CompressContent(mode="decompress"), inputs, "failure")
    assert "not supported" in attributes["error.message"]


@pytest.mark.parametrize(
    ("merge", "unpack"), [("ZIP", "zip"), ("TAR", "tar"), ("FlowFile Stream, v3", "flowfile-stream-v3")]
)
def test_an_archive_gives_back_its_files_or_none_of_them(merge, unpack):
    files = [(LARGE, "large"), (b"", "empty"), (b"x", "é.txt")]
    inputs = [(content, {"filename": name, "path": "a/b/"}) for content, name in files]
    [(archive, attributes)] = through(MergeContent(merge, keep_path=True), inputs, "merged")
    outputs = through(UnpackContent(), [(archive, attributes)])
    assert [(content, one["path"] + one["filename"]) for content, one in outputs] == [
        (content, f"a/b/{name}") for content, name in files
    ]
    refusal(UnpackContent(unpack), archive[:300_000])
    assert "maximum_expanded_size" in refusal(
        UnpackContent(unpack, maximum_expanded_size=len(LARGE)), archive
    )
    assert "maximum_number_of_entries" in refusal(UnpackContent(unpack, maximum_number_of_entries=2), archive)


def test_a_flowfile_stream_has_the_bytes_that_nifi_reads():
    long = "v" * 70_000
    [(stream, _)] = through(MergeContent("FlowFile Stream, v3"), [(b"body", {"k": "é", "l": long})], "merged")
    assert stream.startswith(b"NiFiFF3\0\5")
    assert stream.endswith(
        b"\0\1k\0\2\xc3\xa9\0\1l\xff\xff\0\1\x11\x70" + long.encode() + b"\0" * 7 + b"\4body"
    )
    [(_, attributes)] = through(UnpackContent("flowfile-stream-v3"), [stream])
    assert (attributes["k"], attributes["l"]) == ("é", long)


def test_a_tar_that_is_cut_between_two_files_fails():
    assert "cut short" in refusal(UnpackContent("tar"), tarred({"a": "1", "b": "2"})[:1024])


def test_a_zip_with_a_flipped_byte_or_a_repeated_name_fails():
    archive = bytearray(zipped({"first": "1", "second": LARGE}))
    archive[1000] ^= 1
    refusal(UnpackContent("zip"), bytes(archive))
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(buffer := io.BytesIO(), "w") as twice:
        twice.writestr("a", "1")
        twice.writestr("a", "2")
    assert "same name" in refusal(UnpackContent("zip"), buffer.getvalue())


def test_a_link_in_a_tar_is_not_followed():
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, "file"
    outputs = through(UnpackContent("tar"), [link.tobuf() + tarred({"file": "1"})])
    assert [attributes["filename"] for _, attributes in outputs] == ["file"]


def test_unpacked_files_can_be_packed_again():
    files = through(UnpackContent("zip"), [(zipped({"a": "1", "d/b": "2"}), {"filename": "in.zip"})])
    merge = MergeContent("TAR", merge_strategy="Defragment", keep_path=True)
    [(archive, attributes)] = through(merge, files[::-1], "merged")
    assert (described(archive), attributes["filename"]) == ({"tar": [["a", "1"], ["d/b", "2"]]}, "in.tar")


def test_splits_come_together_again_in_any_order():
    text = "\n".join(map(str, range(6000))).encode()
    splits = through(SplitText(1), [text, b"other\ntext"], "splits")
    random.Random(0).shuffle(splits)
    merged = through(MergeContent(merge_strategy="Defragment", demarcator="\n"), splits, "merged")
    assert sorted(content for content, _ in merged) == [text, b"other\ntext"]


def test_a_backlog_makes_full_bins_in_order():
    merged = through(MergeContent(demarcator=","), map(str, range(10_500)), "merged")
    assert [attributes["merge.count"] for _, attributes in merged] == ["1000"] * 10 + ["500"]
    assert b",".join(content for content, _ in merged).decode() == ",".join(map(str, range(10_500)))


def test_an_old_bin_is_merged_without_new_input():
    with Runner(MergeContent(minimum_number_of_entries=5, max_bin_age="1 min")) as runner:
        runner.engine.send_many("in", ["a", "b"])
        assert runner.run().advance("59 sec").output("merged") == []
        [merged] = runner.advance("1 sec").output("merged")
        assert (merged.text(), merged.attributes["merge.reason"], runner.state) == ("ab", "TIMEOUT", {})
        assert len(runner.engine.provenance(type="JOIN")[0].parents) == 2


def test_a_whole_with_a_hole_never_passes_for_one():
    with Runner(MergeContent(merge_strategy="Defragment", max_bin_age="1 min")) as runner:
        runner.engine.send_many("in", [fragment(0, 3), fragment(2, 3), fragment(2, 3)])
        failed = runner.run().advance("1 min").output("failure")
        assert [ff.attributes["error.message"] for ff in failed] == [
            "an earlier fragment has the same fragment.index",
            *["only 2 of 3 fragments came within max_bin_age"] * 2,
        ]
        assert runner.output("merged") == []


def test_many_unfinished_wholes_wait_side_by_side():
    inputs = [fragment(index, 2, f"{whole}:") for index in range(2) for whole in range(1500)]
    assert len(through(MergeContent(merge_strategy="Defragment"), inputs, "merged")) == 1500


def test_clearing_the_state_strands_nothing_in_a_bin():
    with Runner(MergeContent(minimum_number_of_entries=2)) as runner:
        runner.enqueue("a")
        runner.run().engine.clear_state("processor")
        runner.enqueue("b")
        assert [ff.text() for ff in runner.run().output("merged")] == ["ab"]


def test_a_bin_that_waits_is_merged_once_an_update_lowers_the_minimum():
    with hr.Engine(None, line(MergeContent(minimum_number_of_entries=5), outputs=())) as engine:
        engine.send_many("in", ["a", "b"])
        assert engine.run_until_idle().processors["step"].parked == 2
        engine.update(line(MergeContent(), outputs=()))
        engine.run_until_idle(timeout=60)
        assert [ff.text() for ff in engine.drain("step.merged")] == ["ab"]


def test_delimiters_can_be_files(tmp_path):
    (tmp_path / "header").write_bytes(b"\xff\n")
    merge = MergeContent(delimiter_strategy="Filename", header=f"{tmp_path}/header")
    assert through(merge, ["a", "b"], "merged")[0][0] == b"\xff\nab"


def fill_a_bin_and_die(state):
    with hr.Engine(state) as engine:
        engine.send_many("in", ["a", "b"])
        engine.run_until_idle()
        engine.send("in", "c")
        die()


def test_a_bin_survives_a_kill(state):
    flow = line(MergeContent(minimum_number_of_entries=3), outputs=())
    hr.Engine(state, flow).close()
    crash(fill_a_bin_and_die, state)
    with hr.Engine(state) as engine:
        engine.run_until_idle()
        assert [ff.text() for ff in engine.drain("step.merged")] == ["abc"]


def test_a_hard_link_in_a_tar_gives_a_copy_of_its_file(tmp_path):
    (tmp_path / "a").write_bytes(LARGE)
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    with tarfile.open(fileobj=(saved := io.BytesIO()), mode="w") as archive:
        archive.add(tmp_path, "d")
    files = through(UnpackContent("tar"), [saved.getvalue()])
    assert [(one["filename"], content) for content, one in files] == [("a", LARGE), ("b", LARGE)]
    assert "file_filter leaves out" in refusal(UnpackContent("tar", file_filter="b"), saved.getvalue())


def fives(**settings):
    return MergeContent(minimum_number_of_entries=5, maximum_number_of_entries=5, **settings)


@pytest.mark.parametrize(("empty", "expected"), [("purge", b"efghi"), ("requeue", b"abcde")])
def test_bins_follow_what_is_really_parked(empty, expected):
    with Runner(fives()) as runner:
        runner.engine.send_many("in", list("abcd"))
        getattr(runner.run().engine.queue("processor.parked"), empty)()
        runner.engine.send_many("in", list("efghi"))
        assert [one.read() for one in runner.run().output("merged")] == [expected]


def test_bins_follow_a_change_of_what_correlates_and_a_parked_part_can_be_replayed():
    def flow(attribute):
        return flows.through(fives(correlation_attribute_name=f"${{literal('{attribute}')}}"), "merged")

    with hr.Engine(None, flow("tenant")) as engine:
        engine.send_many("in", [("a", {"tenant": "1", "region": "2"})] * 4)
        engine.run_until_idle()
        engine.update(flow("region"))
        engine.send_many("in", [("b", {"region": "1"}), ("c", {"region": "2"})])
        engine.run_until_idle()
        assert flows.texts(engine.drain("out")) == ["aaaac"]
        for event in engine.provenance(type="DROP", component="step"):
            engine.replay(event)
        assert len(engine.queue("in-step")) == 5
