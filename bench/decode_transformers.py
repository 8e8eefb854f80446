"""Times transformers on the shapes of the decode cases, with its static cache and its compiled CUDA graphs."""

import statistics
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
MODELS = {"smol": ((576, 1536, 30, 9, 3), 49_152), "llama": ((2048, 8192, 16, 32, 8), 128_256)}
TOKENS = 128


def seconds_for(model: LlamaForCausalLM) -> float:
    start = time.perf_counter()
    prompt = torch.ones([1, 1], dtype=torch.long, device="cuda")
    model.generate(prompt, min_new_tokens=TOKENS, max_new_tokens=TOKENS, cache_implementation="static").cpu()
    return time.perf_counter() - start


for name, (sizes, vocabulary) in MODELS.items():
    config = LlamaConfig(**dict(zip(SIZES, sizes, strict=True)), vocab_size=vocabulary, tie_word_embeddings=True)
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16).eval()
    times = [seconds_for(model) for _ in range(6)]  # the first three compile and capture
    print(f"{name}: {TOKENS / statistics.median(times[3:]):.0f} tokens a second", flush=True)
