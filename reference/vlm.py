"""A vision-language model as transformers' own examples use it: one conversation at a time."""

import torch
from PIL import Image


def inputs(network, processor, frames, text, answer=None):
    pictures = [{"type": "image", "image": Image.fromarray(frame)} for frame in frames]
    messages = [{"role": "user", "content": [*pictures, {"type": "text", "text": text}]}]
    if answer is not None:
        messages.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
    return processor.apply_chat_template(
        messages,
        add_generation_prompt=answer is None,
        continue_final_message=answer is not None,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    ).to(network.device, network.dtype)


def generate(network, processor, frames, text, max_tokens, beam=1):
    """The answer's tokens, with its end if it has one."""
    given = inputs(network, processor, frames, text)
    written = network.generate(
        **given, do_sample=False, num_beams=beam, min_new_tokens=1, max_new_tokens=max_tokens
    )
    return written[0, given["input_ids"].shape[1] :].tolist()


@torch.inference_mode()
def score(network, processor, frames, text, answer, end):
    """The mean log-probability of the answer's tokens and of the token `end`."""
    asked = inputs(network, processor, frames, text)["input_ids"].shape[1]
    given = inputs(network, processor, frames, text, answer)
    wanted = [*given["input_ids"][0, asked:].tolist(), end]
    scores = network(**given).logits[0, asked - 1 :].float().log_softmax(dim=-1)
    return scores[range(len(wanted)), wanted].mean().item()
