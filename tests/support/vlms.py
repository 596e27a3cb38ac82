"""Tiny vision-language models with random weights: the real classes of four families."""

import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from tests.support.videos import clock_video
from tests.support.workspaces import write_rows

SETTINGS = """
[corpus]
test = "test.jsonl"
[videos]
sources = ["clips"]
[extraction]
workers = 1
[translator]
model = "vlm"
base = "base"
frames = 2
[search]
beam = 2
[training]
precision = "exact"
"""
TEXT = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "max_position_embeddings": 2048,
    "initializer_range": 0.3,  # large, so that the frames and the prompt decide the answer
}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
    "initializer_range": 0.3,
}


def template(start, before, after, picture, generation):
    """A chat template. `before` is an expression of the message `m`; the others are text."""
    return (
        f"{start}{{% for m in messages %}}{{{{ {before} }}}}{{% for c in m.content %}}"
        f"{{{{ {picture!r} if c.type == 'image' else c.text }}}}{{% endfor %}}{{{{ {after!r} }}}}"
        f"{{% endfor %}}{{% if add_generation_prompt %}}{{{{ {generation!r} }}}}{{% endif %}}"
    )


def tokenizer(others=(), adds_begin=False, **named):
    """A token for each byte."""
    vocabulary = {piece: n for n, piece in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    backend = Tokenizer(models.BPE(vocabulary, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<s>", "</s>", "<pad>", "<end>", *others, *named.values()])
    if adds_begin:
        begin = [("<s>", backend.token_to_id("<s>"))]
        backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=begin)
    return hf.TokenizersBackend(
        tokenizer_object=backend,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<pad>",
        extra_special_tokens=named,
    )


def text_config(words, **fields):
    ids = {name: getattr(words, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")}
    return TEXT | ids | {"vocab_size": len(words)} | fields


def smolvlm():
    """Its template leaves the space before an answer to the model."""
    words = tokenizer(["<global-img>"])
    chat = template("<s>", "m.role ~ ': '", "<end>\n", "<image>", "assistant:")
    pixels = hf.Idefics3ImageProcessor(
        size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
    )
    processor = hf.Idefics3Processor(pixels, words, image_seq_len=4, chat_template=chat)
    return processor, hf.Idefics3Config(
        text_config=text_config(words, model_type="llama"),
        vision_config=VISION,
        image_token_id=processor.image_token_id,
        pad_token_id=words.pad_token_id,
    )


def qwen(generation):
    """A frame keeps its shape, and a patch's position is its row and column."""
    names = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    words = tokenizer(names)
    chat = template("", "'<s>' ~ m.role ~ '\\n'", "<end>\n", "".join(names[:3]), "<s>assistant\n")
    pixels = hf.Qwen2VLImageProcessor(
        patch_size=8, size={"shortest_edge": 16 * 16, "longest_edge": 64 * 64}
    )
    keys = ("vision_start_token_id", "image_token_id", "vision_end_token_id", "video_token_id")
    fields = dict(zip(keys, words.convert_tokens_to_ids(names), strict=True))
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    fields["text_config"] = text_config(words, rope_parameters=rope)
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 24, "num_heads": 2}
    vision |= {"patch_size": 8, "out_hidden_size": 32, "initializer_range": 0.3}
    if generation == 3:
        vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
        processor = hf.Qwen3VLProcessor(pixels, words, hf.Qwen3VLVideoProcessor(), chat)
        return processor, hf.Qwen3VLConfig(vision_config=vision, **fields)
    processor = hf.Qwen2_5_VLProcessor(pixels, words, hf.Qwen2VLVideoProcessor(), chat)
    return processor, hf.Qwen2_5_VLConfig(vision_config=vision | {"window_size": 32}, **fields)


def llava():
    """Its template has neither a first token nor an end: the tokeniser adds the one."""
    words = tokenizer(adds_begin=True, image_token="<image>")
    chat = template("", "m.role ~ ': '", " ", "<image>\n", "assistant:")
    pixels = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    processor = hf.LlavaProcessor(pixels, words, 8, "default", chat, num_additional_image_tokens=1)
    return processor, hf.LlavaConfig(
        text_config=text_config(words, model_type="llama"),
        vision_config=VISION | {"model_type": "clip_vision_model"},
        image_token_index=words.image_token_id,
    )


def gemma():
    """A frame's tokens attend to each other both ways, and some layers see only a window."""
    named = {"boi_token": "<boi>", "eoi_token": "<eoi>", "image_token": "<image>"}
    words = tokenizer(adds_begin=True, **named)
    chat = template("<s>", "m.role ~ '\\n'", "<end>\n", "<boi>", "assistant\n")
    pixels = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    layers = ["sliding_attention", "full_attention"]
    return hf.Gemma3Processor(pixels, words, chat, image_seq_length=4), hf.Gemma3Config(
        text_config=text_config(words, sliding_window=24, layer_types=layers),
        vision_config=VISION,
        mm_tokens_per_image=4,
        **{f"{name}_index": words.convert_tokens_to_ids(token) for name, token in named.items()},
    )


FAMILIES = {
    "smolvlm": smolvlm,
    "qwen2.5-vl": lambda: qwen(2),
    "qwen3-vl": lambda: qwen(3),
    "llava": llava,
    "gemma3": gemma,
}


def tiny_vlm(family="smolvlm", seed=0):
    """The network and its processor."""
    processor, config = FAMILIES[family]()
    torch.manual_seed(seed)
    network = hf.AutoModelForImageTextToText.from_config(config).eval()
    for weights in network.parameters():
        if weights.ndim > 1:  # Gemma's projection of the frames would start at zero
            torch.nn.init.normal_(weights, std=0.3)
    stops = ["</s>"] if family == "llava" else ["</s>", "<end>"]
    network.generation_config.eos_token_id = processor.tokenizer.convert_tokens_to_ids(stops)
    return network, processor


def save_tiny_vlm(folder, seed=0):
    for part in tiny_vlm(seed=seed):
        part.save_pretrained(folder)
    return folder


def vlm_workspace(folder):
    """Only a test split, of contrastive pairs: videos a and b, picture c, and no file for d."""
    save_tiny_vlm(folder / "base")
    (folder / "vidmt.toml").write_text(SETTINGS)
    for start, clip in enumerate("ab"):
        clock_video(folder / f"clips/{clip}.mp4", 2, 5 * start)
    Image.new("RGB", (40, 30), "red").save(folder / "clips/c.png")
    senses = ["箱子。", "垃圾桶。"]
    rows = [
        {"clip": clip, "source": source, "target": senses[n % 2], "contrast": senses[1 - n % 2]}
        for n, clip in enumerate("abcd")
        for source in ("Bin", "A bin")
    ]
    write_rows(folder / "test.jsonl", rows)
    return folder
