"""Runs the probe as a user would. Its one argument is the program."""

import json
import os
import pty
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PROBE = Path(sys.argv.pop()).resolve()


class Probe(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def probe(self, *args, stderr=subprocess.PIPE, **settings):
        options = {"cwd": self.folder, "env": os.environ | settings, "stdout": subprocess.PIPE, "stderr": stderr}
        return subprocess.run([PROBE, *args], text=True, check=False, **options)

    def require_gpu(self):
        result = self.probe("--svg", "no/such/folder.svg")
        if "no usable GPU" in result.stderr:
            self.skipTest("there is no GPU")
        return result

    def test_says_when_there_is_no_gpu(self):
        result = self.probe(CUDA_VISIBLE_DEVICES="")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("no usable GPU", result.stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_refuses_a_picture_that_it_cannot_write(self):
        result = self.require_gpu()
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("cannot write no/such/folder.svg", result.stderr)

    def test_json_and_the_picture_agree(self):
        self.require_gpu()
        result = self.probe("--json", "--svg", "a <b>.svg")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        found = json.loads(result.stdout)
        self.assertEqual(len(found["answers"]), 6)
        for answer in found["answers"]:
            self.assertIsInstance(answer["guaranteed"], bool)
            self.assertTrue(answer["promise"] and answer["figures"])
        sms, times = found["latencies"]["sms"], found["latencies"]["microseconds"]
        self.assertEqual(len(sms), found["answers"][0]["figures"][0]["value"])
        for i, row in enumerate(times):
            self.assertEqual([j for j, time in enumerate(row) if time == 0], [i])
        titles = ElementTree.parse(self.folder / "a <b>.svg").findall(".//{*}rect/{*}title")
        self.assertEqual(len(titles), len(sms) * (len(sms) - 1))
        self.assertEqual(titles[0].text, f"SM {sms[0]} and {sms[1]}: {times[0][1]:.3g} µs")

    def test_tables_come_with_progress_on_a_terminal(self):
        self.require_gpu()
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        result = self.probe(stderr=theirs)
        self.assertEqual(result.stdout.count("Guaranteed: "), 6)
        self.assertIn(b"1/7", os.read(ours, 100))
        self.assertTrue((self.folder / "sm-latency.svg").stat().st_size)


unittest.main()
