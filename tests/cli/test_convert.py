import gzip
import json
import subprocess
import sys
import tracemalloc

import pytest

WORDS = "Call\tO\nZoë\tB-PER\n\n"


def test_a_pipe_keeps_its_head_and_nothing_imports_jax():
    script = (
        "import sys; from debias_jax.cli.main import run;"
        "assert run(['convert', '--input=-', '--to=conll']) == 0; assert 'jax' not in sys.modules"
    )
    content = ((WORDS + "x" * 100 + "\tO\n\n") * 700).encode()
    done = subprocess.run(
        [sys.executable, "-c", script], input=gzip.compress(content), capture_output=True
    )
    assert done.returncode == 0
    assert done.stderr == b""
    assert done.stdout == content


def test_bad_input_exits_2_and_leaves_the_output_alone(cli, tmp_path):
    source, output = tmp_path / "in.conll", tmp_path / "out.jsonl"
    source.write_text(WORDS + "Oslo\tQ-LOC\n\n" + WORDS, encoding="utf-8")
    output.write_text("old")
    result = cli("convert", f"--input={source}", f"--output={output}")
    assert result.code == 2
    assert "in.conll:4: " in result.err
    assert output.read_text() == "old"
    result = cli("convert", f"--input={source}", f"--output={output}", "--on_error=skip")
    assert result.code == 0
    assert "bad records skipped: 1" in result.err
    assert len(output.read_bytes().splitlines()) == 2
    assert cli("convert").code == 2


def test_pre_annotations_are_read_only_when_asked_for(cli, tmp_path):
    source, tasks = tmp_path / "in.conll", tmp_path / "tasks.json"
    source.write_text(WORDS, encoding="utf-8")
    cli("convert", f"--input={source}", "--to=label_studio", f"--output={tasks}")
    refused = cli("convert", f"--input={tasks}")
    assert refused.code == 2
    assert "--take=predictions" in refused.err
    assert cli("convert", f"--input={tasks}", "--take=predictions", "--to=conll").out == WORDS
    assert json.loads(cli("convert", f"--input={tasks}", "--take=texts").out)["entities"] == []


TEXT = "x" * 20_000
STREAMED = {
    "conll": ("", f"{TEXT}\tB-X\n\n", ""),
    "jsonl": ("", f'{{"text": "{TEXT}", "entities": []}}\n', ""),
    "json": ("[", f'{{"text": "{TEXT}", "entities": []}},', "null]"),
    "pubtator": ("", f"7|t|{TEXT}\n", ""),
    "bioc": (
        "<collection>",
        f"<document><passage><offset>0</offset><text>{TEXT}</text></passage></document>",
        "</collection>",
    ),
}


@pytest.mark.parametrize("name", STREAMED)
def test_ten_times_the_file_needs_the_same_memory(cli, tmp_path, name):
    def peak(count):
        start, record, end = STREAMED[name]
        (tmp_path / "in").write_text(start + record * count + end)
        tracemalloc.start()
        try:
            assert cli("convert", f"--input={tmp_path}/in", f"--output={tmp_path}/out").code == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(300) < 1.5 * peak(30)


@pytest.mark.parametrize(
    ("name", "flags", "start", "warning"),
    [
        ("x.pubtator", [], "{", "--to=pubtator"),
        ("x.CSV", [], "{", "--to=csv"),
        ("x.xlsx", [], "{", "--to=FORMAT"),
        ("x.pubtator", ["--to=pubtator"], "1|t|", None),
        ("x.csv", ["--to=jsonl"], "{", None),
        ("x.jsonl", [], "{", None),
        ("x.htm", [], "<!doctype", None),
    ],
)
def test_a_name_that_promises_another_format_gets_a_warning(
    cli, tmp_path, name, flags, start, warning
):
    (tmp_path / "in").write_text(WORDS, encoding="utf-8")
    result = cli("convert", f"--input={tmp_path}/in", f"--output={tmp_path}/{name}", *flags)
    assert (tmp_path / name).read_text("utf-8").startswith(start)
    assert warning in result.err if warning else "JSON Lines" not in result.err
