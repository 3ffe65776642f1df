"""A real small chat model, fetched from Hugging Face and converted for llama.cpp's server."""

import json
import os
from pathlib import Path

import pytest

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def small_model():
    """The path of the model's GGUF file, which is kept in the user's cache. It skips where that can't be made."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sealcase-test-model"
    path = cache / "smollm2.gguf"
    if not path.exists():
        hub = pytest.importorskip("huggingface_hub")
        pytest.importorskip("gguf")
        try:
            folder = hub.snapshot_download(NAME, allow_patterns=_FILES, cache_dir=cache)
        except Exception as error:
            pytest.skip(f"{NAME} can't be downloaded: {error}")
        _convert(Path(folder), path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return path


def _convert(folder, path):
    import gguf

    config = json.loads((folder / "config.json").read_text())
    layers, heads, shared_heads = (
        config[f"num_{name}"] for name in ("hidden_layers", "attention_heads", "key_value_heads")
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in _tensors(folder / "model.safetensors"):
        count = {"q_proj": heads, "k_proj": shared_heads}.get(name.split(".")[-2])
        if count:
            # llama.cpp rotates neighbouring values of a head, and Transformers its two halves.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(names.get_name(name, [".weight"]), tensor.astype("f2") if tensor.ndim == 2 else tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(path):
    import numpy

    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        index = json.loads(file.read(size))
    index.pop("__metadata__", None)
    for name, entry in index.items():
        assert entry["dtype"] == "BF16"
        start, end = entry["data_offsets"]
        halves = numpy.fromfile(path, "<u2", (end - start) // 2, offset=8 + size + start)
        # NumPy has no bfloat16, which is the upper half of a float32.
        yield name, (halves.astype("u4") << 16).view("f4").reshape(entry["shape"])
