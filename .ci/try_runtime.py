"""Uses the runtime install as a device would. `.ci/runtime` runs it in an empty folder."""

import gzip
import importlib.util
import json
import os
import pickle
import pty
import subprocess
import sys
import sysconfig
import unittest
from pathlib import Path
from typing import Any

import debias_jax
from debias_jax import Client, InputError, PersonalDB, Tagger

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
EXPORT, RUN = FIXTURES / "export-v2-onnx", FIXTURES / "run-v2"
COMMAND = Path(sys.executable).with_name("debias-jax")
MOST_BYTES = 220_000_000
TEXT = "call oona now"
FILES = {
    "contacts.vcf": "BEGIN:VCARD\nVERSION:3.0\nFN:Oona Berg\nN:Berg;Oona;;;\nEND:VCARD\n",
    "places.csv": "name,type,id\nnow,LOC,Q1\n",
    "a.txt": f"{TEXT}\n",
    "a.jsonl": json.dumps({"text": TEXT, "entities": []}),
    "a.csv": f"text\n{TEXT}\n",
    "a.conll": "call O\noona B-PER\nnow O\n",
    "a.yml": "nlu:\n- intent: call\n  examples: |\n    - call [oona](PER) now\n",
    "long.md": f"{TEXT}. " * 300,
}
PREDICT = ("predict", f"--model={EXPORT}")
LISTS = ("--personal_db=contacts.vcf", "--dictionary=places.csv", "--dictionary_bonus=1000")


def records(*arguments: str) -> list[dict[str, Any]]:
    return list(map(json.loads, subprocess.check_output([COMMAND, *arguments]).splitlines()))


class Runtime(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        for name, content in FILES.items():
            Path(name).write_text(content)
        Path("b.txt.gz").write_bytes(gzip.compress(TEXT.encode()))

    def test_it_is_small_and_has_no_jax(self) -> None:
        folder = Path(sysconfig.get_path("purelib"))
        self.assertIn(folder, Path(debias_jax.__file__).parents)
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        print(f"The runtime install takes {size / 1e6:.0f} MB.")
        self.assertLess(size, MOST_BYTES)
        self.assertIsNone(importlib.util.find_spec("jax"))
        self.assertIsNone(importlib.util.find_spec("jaxlib"))

    def test_mask(self) -> None:
        (record,) = records("mask", "--input=a.txt", "--personal_db=contacts.vcf")
        self.assertEqual(record["request"]["parts"][1]["types"], ["PER"])

    def test_predict_reads_the_usual_formats_with_a_list_and_a_dictionary(self) -> None:
        found = records(*PREDICT, *LISTS, "--consistent", "--input=a.*,b.txt.gz")
        self.assertEqual([record["text"] for record in found], [TEXT] * 6)
        for record in found:
            self.assertIn(("now", "LOC"), [(e["text"], e["type"]) for e in record["entities"]])

    def test_predict_writes_a_long_document_to_a_file_from_a_terminal(self) -> None:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        flags = ["--input=long.md", "--records=files", "--output=out.jsonl"]
        subprocess.run([COMMAND, *PREDICT, *flags], stderr=terminal, check=True)
        self.assertEqual(json.loads(Path("out.jsonl").read_text())["text"], FILES["long.md"])

    def test_predict_writes_csv_and_a_page(self) -> None:
        for to, part in (("csv", b'"LOC","now"'), ("html", b">now</mark>")):
            command = [COMMAND, *PREDICT, *LISTS, "--input=a.txt", f"--to={to}"]
            self.assertIn(part, subprocess.check_output(command))

    def test_a_tagger_pickles(self) -> None:
        tagger = Tagger.load(EXPORT)
        self.assertEqual(pickle.loads(pickle.dumps(tagger)).tag(TEXT), tagger.tag(TEXT))

    def test_the_classes(self) -> None:
        contacts = PersonalDB.load("contacts.vcf")
        record = Tagger.load(EXPORT).tag("oona", personal_db=contacts, expect="PER")
        self.assertEqual(record.entities[0].candidates[0].name, "Oona Berg")
        self.assertEqual(contacts.nearest("oonah", "PER")[0].name, "Oona Berg")
        contacts.add("Robert Sean", "PER")
        self.assertEqual(contacts.nearest("bob shawn", "PER")[0].name, "Robert Sean")
        Client("http://127.0.0.1:8000", contacts).close()

    def test_linking(self) -> None:
        names = debias_jax.Dictionary()
        names.add("renal failure", "Disease", id="D1")
        record = Tagger.load(dictionary=names, link=True).tag("Renal failures")
        self.assertEqual(record.entities[0].concepts, ("D1",))

    def test_a_command_that_needs_more_says_so_in_one_line(self) -> None:
        for arguments in (
            ["train", "--train=a.conll", "--output_dir=run"],
            ["predict", f"--model={RUN}", "--input=a.txt"],
        ):
            with self.subTest(arguments):
                done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True)
                self.assertEqual(done.returncode, 2)
                self.assertRegex(done.stderr, r"\A(Warning: .*\n)?.*needs the full install.*\n\Z")

    def test_a_function_that_needs_more_says_so(self) -> None:
        with self.assertRaisesRegex(InputError, "full install"):
            Tagger.load(RUN)
        with self.assertRaisesRegex(InputError, "full install"):
            debias_jax.evaluate(EXPORT, test="a.conll", html="errors.html")
        with self.assertRaisesRegex(ImportError, "full install"):
            from debias_jax import train  # noqa: F401
        with self.assertRaisesRegex(ImportError, "full install"):
            importlib.import_module("debias_jax.debias")


if __name__ == "__main__":
    unittest.main()
