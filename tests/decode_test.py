"""Runs the example `decode` on small models with random weights, beside a plain reference. DECODE names the program."""

import json
import math
import os
import random
import struct
import subprocess
import sys
import tempfile
import unittest
from array import array
from pathlib import Path

DECODE = os.environ["DECODE"]
SKIPPED = 77
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
TINY = {
    "model_type": "llama",
    "hidden_size": 20,
    "intermediate_size": 27,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 6,
    "vocab_size": 37,
    "max_position_embeddings": 200,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
}


def random_tensors(config):
    """By name, the rows of each tensor. Every type holds these numbers exactly, also times a norm's gains."""
    numbers = random.Random(1)
    hidden, wide, size = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    own, shared = config["num_attention_heads"] * size, config["num_key_value_heads"] * size
    shapes = {"model.embed_tokens": (config["vocab_size"], hidden), "lm_head": (config["vocab_size"], hidden)}
    norms = ["model.norm"]
    for layer in range(config["num_hidden_layers"]):
        at = f"model.layers.{layer}"
        norms += [f"{at}.input_layernorm", f"{at}.post_attention_layernorm"]
        for name, shape in {
            "q": (own, hidden),
            "k": (shared, hidden),
            "v": (shared, hidden),
            "o": (hidden, own),
        }.items():
            shapes[f"{at}.self_attn.{name}_proj"] = shape
        for name, shape in {"gate": (wide, hidden), "up": (wide, hidden), "down": (hidden, wide)}.items():
            shapes[f"{at}.mlp.{name}_proj"] = shape
    tensors = {f"{name}.weight": [numbers.choice([0.5, 1, 1.5]) for _ in range(hidden)] for name in norms}
    for name, (rows, columns) in shapes.items():
        tensors[f"{name}.weight"] = [[numbers.randint(-12, 12) / 32 for _ in range(columns)] for _ in range(rows)]
    return tensors


def write_safetensors(path, tensors, dtype):
    pack = {
        "F32": lambda value: struct.pack("<f", value),
        "F16": lambda value: struct.pack("<e", value),
        "BF16": lambda value: struct.pack("<f", value)[2:],
        "I8": lambda _: b"\0",
    }[dtype]
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, rows in tensors.items():
        is_matrix = isinstance(rows[0], list)
        own = b"".join(pack(value) for row in (rows if is_matrix else [rows]) for value in row)
        shape = [len(rows), len(rows[0])] if is_matrix else [len(rows)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(own)]}
        data += own
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def frequencies_of(config):
    size, scaling = config["head_dim"], config.get("rope_scaling")
    for i in range(0, size, 2):
        plain = config["rope_theta"] ** (-i / size)
        if scaling:
            waves = scaling["original_max_position_embeddings"] * plain / (2 * math.pi)
            kept = (waves - scaling["low_freq_factor"]) / (scaling["high_freq_factor"] - scaling["low_freq_factor"])
            kept = min(max(kept, 0), 1)
            plain *= kept + (1 - kept) / scaling["factor"]
        yield plain


def reference_logits(config, tensors, tokens):
    size, group = config["head_dim"], config["num_attention_heads"] // config["num_key_value_heads"]
    caches = [[] for _ in range(config["num_hidden_layers"])]

    def times(name, x):
        return [dot(row, x) for row in tensors[f"{name}.weight"]]

    def normed(name, x):
        scale = (dot(x, x) / len(x) + config["rms_norm_eps"]) ** -0.5
        return [scale * value * gain for value, gain in zip(x, tensors[f"{name}.weight"], strict=True)]

    def heads(x, position=0):
        for start in range(0, len(x), size):
            pairs = enumerate(frequencies_of(config), start)
            turned = [complex(x[d], x[d + size // 2]) * math.e ** (1j * position * speed) for d, speed in pairs]
            yield [z.real for z in turned] + [z.imag for z in turned]

    for position, token in enumerate(tokens):
        x = tensors["model.embed_tokens.weight"][token]
        for layer, cache in enumerate(caches):
            at = f"model.layers.{layer}"
            q, k, v = (times(f"{at}.self_attn.{n}_proj", normed(f"{at}.input_layernorm", x)) for n in "qkv")
            cache.append((list(heads(k, position)), list(heads(v))))
            mixed = []
            for head, query in enumerate(heads(q, position)):
                shares = [math.exp(dot(query, keys[head // group]) / math.sqrt(size)) for keys, _ in cache]
                mixed += [dot(shares, [all[head // group][d] for _, all in cache]) / sum(shares) for d in range(size)]
            x = [a + b for a, b in zip(x, times(f"{at}.self_attn.o_proj", mixed), strict=True)]
            gate, up = (
                times(f"{at}.mlp.{n}_proj", normed(f"{at}.post_attention_layernorm", x)) for n in ("gate", "up")
            )
            gated = [g / (1 + math.exp(-g)) * u for g, u in zip(gate, up, strict=True)]
            x = [a + b for a, b in zip(x, times(f"{at}.mlp.down_proj", gated), strict=True)]
        yield times("lm_head" if "lm_head.weight" in tensors else "model.embed_tokens", normed("model.norm", x))


class Decode(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.write()

    def write(self, dtype="BF16", **changes):
        self.config = TINY | changes
        self.tensors = random_tensors(self.config)
        self.write_config()
        write_safetensors(self.folder / "model.safetensors", self.tensors, dtype)

    def write_config(self, **changes):
        (self.folder / "config.json").write_text(json.dumps(self.config | changes))

    def run_decode(self, prompt=(1, 2), count=2, *more):
        command = [DECODE, self.folder, "--tokens", ",".join(map(str, prompt)), "--count", str(count), *more]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def new_tokens(self, *arguments):
        result = self.run_decode(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"^tokens: \d+(,\d+)*\n$")
        return [int(token) for token in result.stdout.split()[1].split(",")]

    def assert_matches_reference(self, prompt, count):
        """The weights are exact, but the vectors and the cache are rounded to bfloat16."""
        made = self.new_tokens(prompt, count, "--logits", self.folder / "logits")
        self.assertEqual(len(made), count)
        found, size = array("f", (self.folder / "logits").read_bytes()), self.config["vocab_size"]
        self.assertEqual(len(found), (len(prompt) + count - 1) * size)
        for position, wanted in enumerate(reference_logits(self.config, self.tensors, [*prompt, *made[:-1]])):
            own = found[position * size : (position + 1) * size]
            self.assertLess(max(abs(a - b) for a, b in zip(own, wanted, strict=True)), 0.03, position)
            if position + 1 >= len(prompt):
                self.assertEqual(made[position + 1 - len(prompt)], own.index(max(own)))

    def assert_refused(self, *parts, prompt=(1, 2), count=2):
        result = self.run_decode(prompt, count)
        self.assertGreater(result.returncode, 0)
        self.assertEqual(result.stdout, "")
        for part in parts:
            self.assertIn(part, result.stderr)

    def test_matches_the_reference(self):
        self.assert_matches_reference([3, 36, 0], 3)

    def test_matches_it_with_tied_weights_and_scaled_positions_past_a_page_for_each_warp(self):
        narrow = {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1, "intermediate_size": 5}
        self.write("F16", tie_word_embeddings=True, rope_scaling=LLAMA_3, **narrow)
        del self.tensors["lm_head.weight"]
        write_safetensors(self.folder / "model.safetensors", self.tensors, "F16")
        self.assert_matches_reference([token % 37 for token in range(0, 128 * 5, 5)], 3)

    def test_matches_it_with_several_rounds_and_a_large_head(self):
        sizes = {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 66, "intermediate_size": 2100}
        self.write(num_hidden_layers=1, **sizes)
        self.assert_matches_reference([5], 2)

    def test_reads_other_spellings_of_the_same_model(self):
        plain = self.new_tokens([10, 9], 3)
        rope = {"rope_theta": 500.0, "rope_type": "default"}
        self.write_config(
            tie_word_embeddings=True, hidden_act="swish", rope_theta=7, rope_scaling={}, rope_parameters=rope
        )
        self.assertEqual(self.new_tokens(["010", " 09"], 3), plain)

    def test_reads_shards(self):
        whole = self.new_tokens()
        (self.folder / "model.safetensors").unlink()
        places = {name: f"part-{i % 2}.safetensors" for i, name in enumerate(self.tensors)}
        (self.folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
        self.assert_refused("part-0.safetensors")
        for file in set(places.values()):
            write_safetensors(self.folder / file, {k: v for k, v in self.tensors.items() if places[k] == file}, "F32")
        self.assertEqual(self.new_tokens(), whole)

    def test_stops_at_an_end_token_that_it_chooses(self):
        made = self.new_tokens([1, 2], 3)
        self.write_config(eos_token_id=made[0])
        self.assertEqual(self.new_tokens([1, 2], 150), made[:1])
        (self.folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [99, made[1]]}))
        self.assertEqual(self.new_tokens([1, 2], 150), made[: made.index(made[1]) + 1])
        self.assertEqual(self.new_tokens([1, 2, *made[:2]], 1), made[2:])

    @unittest.skipUnless(DECODE.endswith("_checked"), "only that build has a trace")
    def test_names_the_tasks_of_a_trace(self):
        self.new_tokens([1], 1, "--trace", self.folder / "trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        names = {event["args"]["task"]: event["name"] for event in events if "dur" in event and event["name"] != "wait"}
        self.assertEqual((names[0], names[1], names[len(names) - 1]), ("embed 0", "qkv 0", "choose 0"))
        self.assertEqual(list(names.values()).count("attend 1"), 4)

    def test_refuses_a_request_past_the_limits(self):
        self.assert_refused("token 37", "vocabulary of 37", prompt=[1, 37])
        self.assert_refused("token -1", prompt=[1, -1])
        self.assert_refused("201 tokens", "limit is 200", prompt=[1] * 201, count=1)
        self.assert_refused("201 positions", count=200)
        self.assert_refused("1.5", "commas", prompt=[1.5])
        self.assertEqual(self.run_decode([1], 1, "--logits", self.folder / "no" / "such").stdout, "")

    def test_names_what_it_does_not_implement(self):
        for key, value in {
            "model_type": "qwen2",
            "architectures": ["LlamaForSequenceClassification"],
            "hidden_act": "gelu",
            "attention_bias": True,
            "mlp_bias": True,
            "quantization_config": {"bits": 4},
            "partial_rotary_factor": 0.5,
            "hidden_size": None,
            "num_hidden_layers": 0,
            "num_key_value_heads": 3,
            "head_dim": 7,
            "eos_token_id": 2**32 + 5,
        }.items():
            self.write_config(**{key: value})
            self.assert_refused("config.json", key)
        self.write_config(rope_parameters={"rope_type": "yarn"})
        self.assert_refused("yarn")

    def test_names_a_bad_tensor_or_file(self):
        self.write_config(intermediate_size=28)
        self.assert_refused("model.layers.0.mlp.gate_proj.weight", "[27,20]", "[28,20]")
        self.write_config(num_hidden_layers=3)
        self.assert_refused("no tensor model.layers.2.")
        self.write("I8")
        self.assert_refused("I8")
        weights = self.folder / "model.safetensors"
        for name, value in {"model.norm.weight": math.nan, "model.layers.0.self_attn.q_proj.bias": 1}.items():
            write_safetensors(weights, self.tensors | {name: [value] * 20}, "F16")
            self.assert_refused(name)
        for contents in (weights.read_bytes()[:-1], b"version https://git-lfs", b""):
            weights.write_bytes(contents)
            self.assert_refused("model.safetensors")
        weights.unlink()
        self.assert_refused("model.safetensors")
        (self.folder / "config.json").write_text("{")
        self.assert_refused("config.json")


if __name__ == "__main__":
    probe = Decode()
    probe.setUp()
    has_no_gpu = "no usable GPU" in probe.run_decode([1], 1).stderr
    probe.doCleanups()
    sys.exit(SKIPPED) if has_no_gpu else unittest.main()
