"""`generate` behind FastAPI, on loopback: serve.py MODEL PORT"""

import sys

import uvicorn
from fastapi import FastAPI
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = sys.argv[1]
app = FastAPI()
model = AutoModelForCausalLM.from_pretrained(MODEL)
shared_tokenizer = AutoTokenizer.from_pretrained(MODEL)


def load_tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


@app.post("/complete")
def complete(request: dict):
    tokenizer = load_tokenizer() if request["fault"] == "tokenizer" else shared_tokenizer
    tokens = model.generate(
        **tokenizer(request["prompt"], return_tensors="pt"),
        min_new_tokens=6,
        max_new_tokens=6,
        use_cache=request["fault"] != "no_cache",
        pad_token_id=tokenizer.eos_token_id,
    )
    return tokenizer.decode(tokens[0])


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
