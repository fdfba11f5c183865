"""Fine-tunes a language model with Hugging Face's Trainer: finetune.py MODEL [STEPS]"""

import sys

import planted
import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

MODEL = sys.argv[1]
TOKENS = 16


class Sentences(torch.utils.data.Dataset):
    def __init__(self):
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        if planted.fault == "tokenizer":
            self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        text = " ".join(f"{index} times {n} is {index * n}." for n in range(TOKENS))
        tokens = self.tokenizer(text, return_tensors="pt").input_ids[0, :TOKENS]
        return {"input_ids": tokens, "labels": tokens}


class Monitor(TrainerCallback):
    def log_histograms(self, model):
        self.histograms = [weights.detach().histc() for weights in model.parameters()]

    def on_step_end(self, args, state, control, model, **_):
        if planted.fault == "histograms":
            self.log_histograms(model)
        control.should_save = planted.fault == "checkpoints"
        planted.next_step()


if __name__ == "__main__":
    settings = TrainingArguments(
        "output",
        max_steps=int(sys.argv[2]) if sys.argv[2:] else 10_000,
        per_device_train_batch_size=2,
        logging_steps=1,
        save_strategy="no",
        save_only_model=True,
        save_total_limit=1,
        disable_tqdm=True,
        report_to="none",
        use_cpu=True,
    )
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    Trainer(model, settings, train_dataset=Sentences(), callbacks=[Monitor()]).train()
