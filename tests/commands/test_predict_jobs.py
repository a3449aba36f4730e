import gc
import json
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from debias_jax import Dictionary, Tagger
from debias_jax.commands.export import export
from debias_jax.config.commands import ExportOptions
from debias_jax.pipeline.neural import Neural
from debias_jax.storage.run import RunFolder
from tests import tiny

LINES = [record.text for record in tiny.commands(600, joined=3)]

# Dies without warning once 400 records are tagged.
DOOMED = """
import os, signal, sys
from debias_jax import Tagger
from debias_jax.commands.main import run
tag_all = Tagger.tag_all
def doomed(*given, **named):
    for count, record in enumerate(tag_all(*given, **named)):
        if count == 400:
            os.kill(os.getpid(), signal.SIGKILL)
        yield record
Tagger.tag_all = doomed
run(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def model(tiny_run, tmp_path_factory):
    """An ONNX export, which a new process loads quickly."""
    folder = tmp_path_factory.mktemp("onnx")
    export(ExportOptions(model=tiny_run, output=folder, format="onnx"))
    return folder


@pytest.fixture
def command(model, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(LINES) + "\n")
    (tmp_path / "list.csv").write_text("name,type,id\nAnna,PER,7\n")
    flags = {"model": model, "input": tmp_path / "in.txt", "personal_db": tmp_path / "list.csv"}
    return ["predict", *(f"--{name}={value}" for name, value in flags.items())]


def kill(command):
    assert subprocess.run([sys.executable, "-c", DOOMED, *command]).returncode == -signal.SIGKILL


def rounded(text):
    """Another batch may move a score's last digit."""
    return [
        json.loads(line, parse_float=lambda s: pytest.approx(float(s), abs=1e-4))
        for line in text.splitlines()
    ]


@pytest.mark.parametrize("to", ["jsonl", "conll"])
def test_a_killed_job_resumes_with_no_record_lost_or_doubled(command, tmp_path, cli, to):
    command, out = [*command, f"--to={to}"], tmp_path / "out" / "tagged"
    kill([*command, f"--output={out}"])
    assert not out.exists()
    resumed = cli(*command, f"--output={out}")
    assert 200 < int(resumed.err.split("Resuming after record ")[1].split()[0]) <= 400
    if to == "jsonl":
        assert list(map(json.loads, out.read_text().splitlines())) == rounded(cli(*command).out)
    else:
        assert out.read_text() == cli(*command).out
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("in.txt", "\n".join([*LINES[:7], "call dev", *LINES[7:]]), "Resuming after record 7\n"),
        ("in.txt", "\n".join(LINES[:9]), "Resuming after record 9\n"),
        ("list.csv", "name,type,id\nBen,PER,8\n", "starts afresh"),
    ],
    ids=["a new line", "fewer lines", "another list"],
)
def test_a_resumed_job_keeps_nothing_stale(command, tmp_path, cli, file, content, message):
    out = tmp_path / "out.jsonl"
    kill([*command, f"--output={out}"])
    (tmp_path / file).write_text(content)
    assert message in cli(*command, f"--output={out}").err
    assert list(map(json.loads, out.read_text().splitlines())) == rounded(cli(*command).out)


def test_a_stopped_job_outlives_a_mistyped_model_and_goes_by_the_decoding_in_use(
    command, tmp_path, cli
):
    command = [*command, f"--output={tmp_path}/out.jsonl"]
    # Version 1 hashed this value where no flag was given.
    kill([*command, "--decoding=viterbi"])
    assert cli(*command[:1], f"--model={tmp_path}/typo", *command[2:]).code == 2
    assert "Resuming after record" in cli(*command).err


@pytest.fixture
def stop(cli, monkeypatch):
    """Interrupts a command after its first record."""

    def call(*command):
        tag_all = Tagger.tag_all

        def interrupted(*given, **named):
            yield next(tag_all(*given, **named))
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(Tagger, "tag_all", interrupted)
            assert cli(*command).code == 130

    return call


def test_only_a_job_that_was_told_to_replaces_a_file(command, tmp_path, cli, stop):
    (tmp_path / "in.txt").write_text("call ben\ncall anna\n")
    command, out = [*command, f"--output={tmp_path}/gold.conll"], tmp_path / "gold.conll"
    stop(*command)
    out.write_text("labels")
    assert "--overwrite" in cli(*command).err
    stop(*command, "--overwrite")
    out.write_text("more labels")
    assert (cli(*command).code, out.read_text()) == (2, "more labels")
    (tmp_path / "in.txt").write_text("call ben\ncall anna\ncall eve\ncall bo\n")
    stop(*command, "--overwrite")
    assert "Resuming after record 3" in cli(*command).err
    assert out.read_text().startswith("call\tO\n")
    assert cli(*command).code == 2


def test_a_job_does_not_resume_once_the_models_own_dictionary_has_changed(tmp_path, cli, stop):
    run = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "run-v3", tmp_path / "run")
    (tmp_path / "in.txt").write_text("call ben\ncall ben\n")
    command = "predict", f"--model={run}", f"--input={tmp_path}/in.txt", "--dictionary_bonus=1000"
    stop(*command, f"--output={tmp_path}/out.jsonl")
    names = Dictionary()
    names.add("call", "PER")
    RunFolder(run).keep_dictionary(names)
    assert "starts afresh" in cli(*command, f"--output={tmp_path}/out.jsonl").err
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert first["entities"][0]["text"] == second["entities"][0]["text"] == "call"


def test_shards_share_out_every_record_once(command, cli):
    shards = [cli(*command, f"--shard={i}/7").out.splitlines() for i in range(7)]
    texts = [[json.loads(line)["text"] for line in shard] for shard in shards]
    assert sorted(texts) == sorted(LINES[i::7] for i in range(7))
    assert cli(*command, "--shard=8/7").code == 2


def test_shards_of_pubtator_keep_their_line_numbers(command, cli):
    out = cli(*command, "--shard=2/300", "--to=pubtator").out
    assert [line.split("|")[0] for line in out.splitlines() if "|t|" in line] == ["3", "303"]


@pytest.mark.parametrize("given", ["", "/*.txt"])
def test_a_shards_output_cannot_become_anothers_input(command, tmp_path, cli, given):
    done = cli(
        *command[:2], f"--input={tmp_path}{given}", "--shard=0/2", f"--output={tmp_path}/0.txt"
    )
    assert done.code == 2
    assert "as an input too" in done.err


def test_html_highlights_entities_and_keeps_text_as_text(command, tmp_path, cli):
    (tmp_path / "in.txt").write_text("call ben now <b>&amp;\n")
    assert cli(*command, f"--output={tmp_path}/out.html").code == 0
    page = (tmp_path / "out.html").read_text()
    assert 'data-type="PER"' in page
    assert ">ben</mark> now &lt;" in page
    assert "<b>" not in page


@pytest.mark.release
def test_ten_times_the_text_costs_the_same_memory(command, tmp_path, cli, monkeypatch, request):
    # The buffers shrink with the test, so that even the shorter text fills them.
    monkeypatch.setattr("debias_jax.pipeline.components._CHUNK_CHARACTERS", 10_000)
    monkeypatch.setattr("debias_jax.corpus.source._CHUNK", 4096)
    peaks, read = [], Neural.read

    def collected(*chunk):
        gc.collect()  # Python's free lists fill slowly up to a limit, which would look like growth.
        return read(*chunk)

    gc.freeze()
    request.addfinalizer(gc.unfreeze)
    monkeypatch.setattr(Neural, "read", collected)
    for copies in (1, 1, 10):
        (tmp_path / "in.txt").write_text("\n".join(LINES * copies))
        tracemalloc.start()
        assert cli(*command[:3], f"--output={tmp_path}/out.jsonl", "--overwrite").code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
