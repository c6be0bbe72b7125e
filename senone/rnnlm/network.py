"""The language model as torch trains it."""

import torch
from torch import Tensor, nn

from senone.arrays import Floats
from senone.neural.layers import Memory, drop_units, recur
from senone.rnnlm.model import NORM_FLOOR, OUTPUT_SIZE, Layers

_TABLE_SPREAD = 0.1


class WordNetwork(nn.Module):
    def __init__(self, shares: Floats, embedding: int, width: int, dropout: float, seed: int) -> None:
        """It starts as the unigram model that gives each row its share of the text."""
        super().__init__()
        self.dropout = dropout
        self.embedding = nn.Embedding(len(shares), embedding)
        self.biases = nn.Parameter(torch.from_numpy(shares).log().float())
        self.lstm = nn.LSTM(embedding, width)
        self.projection = nn.Linear(width, embedding, bias=False)
        random = torch.Generator().manual_seed(seed)
        with torch.no_grad():
            self.embedding.weight.normal_(0, _TABLE_SPREAD, generator=random)
            for tensor in (*self.lstm.parameters(), self.projection.weight):
                tensor.normal_(0, tensor.shape[1] ** -0.5, generator=random) if tensor.ndim > 1 else tensor.zero_()

    def forward(
        self, inputs: Tensor, memory: Memory | None = None, random: torch.Generator | None = None
    ) -> tuple[Tensor, Memory]:
        """(times, streams, embedding) rows of the table, to outputs of the same shape."""
        dropout = self.dropout if self.training else 0
        hidden, following = recur(self.lstm, drop_units(inputs, dropout, random), memory)
        outputs = self.projection(drop_units(hidden, dropout, random))
        return OUTPUT_SIZE * nn.functional.layer_norm(outputs, outputs.shape[2:], eps=NORM_FLOOR), following

    def layers(self) -> Layers:
        own = self.lstm.state_dict()
        gates = torch.cat([own["weight_ih_l0"], own["weight_hh_l0"]], dim=1).T
        gate_biases = own["bias_ih_l0"] + own["bias_hh_l0"]
        tensors = self.embedding.weight, self.biases, gates, gate_biases, self.projection.weight.T
        return Layers(*(tensor.detach().contiguous().numpy() for tensor in tensors))
