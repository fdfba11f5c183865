"""A logits processor for vLLM, which bans tokens one by one if a request asks for it."""

from vllm.v1.sample.logits_processor import AdapterLogitsProcessor

BANNED = range(30_000, 45_000)


def ban_words(_generated, logits):
    for token in BANNED:
        logits[token] = float("-inf")
    return logits


class WordFilter(AdapterLogitsProcessor):
    def is_argmax_invariant(self):
        return False

    def new_req_logits_processor(self, params):
        return ban_words if (params.extra_args or {}).get("fault") == "word_filter" else None
