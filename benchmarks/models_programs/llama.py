"""A tiny Llama from the package paddlenlp, with AdamW."""

import paddle
from paddlenlp.transformers import LlamaConfig, LlamaForCausalLM
from timing import train

paddle.seed(0)
sizes = {"vocab_size": 128, "hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 32}
model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=2, num_attention_heads=4, num_key_value_heads=2, **sizes))
optimizer = paddle.optimizer.AdamW(0.001, parameters=model.parameters())


def step() -> None:
    tokens = paddle.randint(3, 128, [2, 17])
    model(tokens[:, :-1], labels=tokens[:, 1:])[0].backward()
    optimizer.step()
    optimizer.clear_grad()


train(step)
