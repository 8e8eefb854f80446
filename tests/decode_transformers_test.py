"""Compares the example `decode` with transformers. DECODE names the program.

MODEL may name a folder with SmolLM2-135M-Instruct, and CUT one with any real model of which some layers may be gone.
"""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

try:
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM
except ImportError:
    sys.exit(77)

LLAMA_3 = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA_3 |= {"original_max_position_embeddings": 512, "rope_theta": 500_000.0}
SIZES = ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "head_dim", "vocab_size")


def decode(folder, prompt, count, *more):
    command = [os.environ["DECODE"], folder, "--tokens", ",".join(map(str, prompt)), "--count", str(count), *more]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [int(token) for token in printed.removeprefix("tokens: ").split(",")]


class BesideTransformers(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        torch.manual_seed(1)

    def assert_same_logits(self, folder, positions):
        """The truth is transformers in floats. The example may be as far from it as transformers in bfloat16 is."""
        device = "cuda" if torch.cuda.is_available() else "cpu"
        prompt = torch.randint(3, LlamaConfig.from_pretrained(folder).vocab_size, [positions]).tolist()
        made = decode(folder, prompt, 4, "--logits", self.folder / "logits")
        with torch.no_grad():
            tokens = torch.tensor([prompt + made[:-1]], device=device)
            models = (LlamaForCausalLM.from_pretrained(folder, dtype=one) for one in (torch.float32, torch.bfloat16))
            truth, rounded = (model.to(device)(tokens).logits[0].float().cpu() for model in models)
        found = torch.frombuffer(bytearray((self.folder / "logits").read_bytes()), dtype=torch.float32).view_as(truth)
        error, allowed = (((one - truth).norm(dim=1) / truth.norm(dim=1)).max().item() for one in (found, rounded))
        print(f"{self.id()}: off by {error:.2%}, and bfloat16 by {allowed:.2%}", file=sys.stderr)
        self.assertLess(error, allowed)
        self.assertEqual(made, found[positions - 1 :].argmax(1).tolist())

    def check_random(self, sizes, positions, dtype=torch.bfloat16, shard="1GB", **more):
        config = LlamaConfig(
            **dict(zip(SIZES, sizes, strict=True)),
            num_hidden_layers=2,
            max_position_embeddings=positions + 3,
            initializer_range=1.2 * sizes[0] ** -0.5,
            **more,
        )
        model = LlamaForCausalLM(config)
        for name, weights in model.named_parameters():
            if "norm" in name:
                weights.data.uniform_(0.5, 1.5)
        model.to(dtype).save_pretrained(self.folder, max_shard_size=shard)
        self.assert_same_logits(self.folder, positions)

    def test_the_small_shape(self):
        self.check_random((576, 1536, 9, 3, 64, 49152), 140, tie_word_embeddings=True)

    def test_the_large_shape_in_shards(self):
        self.check_random((2048, 8192, 32, 8, 64, 40_000), 20, shard="100MB", rope_parameters=LLAMA_3)

    def test_odd_sizes_in_floats(self):
        self.check_random((105, 333, 3, 1, 22, 1001), 260, torch.float32)

    def test_a_wide_model_with_large_heads(self):
        self.check_random((5632, 600, 2, 2, 256, 500), 130, torch.float16)

    def test_long_positions(self):
        self.check_random((128, 256, 4, 2, 80, 300), 5000, rope_parameters=LLAMA_3)

    @unittest.skipUnless("CUT" in os.environ, "CUT names no folder")
    def test_real_layers(self):
        self.assert_same_logits(os.environ["CUT"], 200)

    @unittest.skipUnless("MODEL" in os.environ, "MODEL names no folder")
    def test_the_real_model_counts(self):
        prompt = [33, 28, 216, 34, 28, 216, 35, 28, 216, 36, 28]
        self.assertEqual(decode(os.environ["MODEL"], prompt, 8), [216, 37, 28, 216, 38, 28, 216, 39])


if __name__ == "__main__":
    unittest.main()
