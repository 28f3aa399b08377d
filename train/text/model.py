"""The VAE of Chintala, Mishra and Shobana (2025): a BERT encoder and an LSTM decoder.

Departures: the decoder writes whole words through tied embeddings, and sees the latent at every step.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer, BertConfig, BertModel

from stegokit.carriers.text.vocabulary import Vocabulary
from stegokit.errors import ModelError
from stegokit.train.text.recipe import TextRecipe
from stegokit.train.text.vocabulary import choose_pieces

MAX_PIECES = 64
_HEAD_WIDTH = 256


class Encoder(nn.Module):
    def __init__(self, recipe: TextRecipe) -> None:
        super().__init__()
        self._shape = shape = recipe.encoder
        config = BertConfig(
            vocab_size=shape.pieces,
            hidden_size=shape.width,
            num_hidden_layers=shape.layers,
            num_attention_heads=shape.heads,
            intermediate_size=shape.feed_forward,
            max_position_embeddings=MAX_PIECES,
            attn_implementation="eager",  # type: ignore[call-arg]
        )
        if shape.frozen:
            config.hidden_dropout_prob = config.attention_probs_dropout_prob = 0.0
        self.bert = BertModel(config, add_pooling_layer=False).requires_grad_(not shape.frozen)
        self.trunk = nn.Sequential(
            nn.BatchNorm1d(shape.width, affine=False, momentum=None if shape.frozen else 0.02),
            nn.Linear(shape.width, _HEAD_WIDTH),
            nn.ReLU(),
        )
        self.mean = nn.Linear(_HEAD_WIDTH, recipe.latent)
        self.log_variance = nn.Linear(_HEAD_WIDTH, recipe.latent)
        nn.init.zeros_(self.log_variance.weight)

    def load_pretrained(self, lines: Sequence[str]) -> tuple[list[str], bool]:
        """Load the recipe's BERT. Return the word pieces kept, and whether they are case-sensitive."""
        name = self._shape.name
        try:
            tokeniser = AutoTokenizer.from_pretrained(name)
            pretrained = BertModel.from_pretrained(name, add_pooling_layer=False, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot load the encoder {name}: {error}") from error
        for size in ("num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size"):
            if (found := getattr(pretrained.config, size)) != getattr(self.bert.config, size):
                raise ModelError(f"{name} has {size} = {found}: make the recipe's [encoder] shape match.")
        pieces = tokeniser.convert_ids_to_tokens(list(range(len(tokeniser))))
        cased = tokeniser.tokenize("A") != tokeniser.tokenize("a")
        kept = choose_pieces(lines, pieces, self._shape.pieces, cased=cased)
        words = "embeddings.word_embeddings.weight"
        weights = pretrained.state_dict()
        weights[words] = weights[words][kept]
        for part, target in self.bert.state_dict().items():
            rows = min(len(target), len(weights[part]))
            target[:rows] = weights[part][:rows]
        return [pieces[index] for index in kept], cased

    def features(self, pieces: Tensor, mask: Tensor | None = None) -> Tensor:
        states: Tensor = self.bert(input_ids=pieces, attention_mask=mask).last_hidden_state
        if mask is None:
            return states.mean(1)
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def posterior(self, features: Tensor) -> tuple[Tensor, Tensor]:
        # WebGPU miscomputes batch normalisation of a 2-D tensor, so add a third axis.
        shared = self.trunk[1:](self.trunk[0](features[..., None])[..., 0])
        return self.mean(shared), self.log_variance(shared)

    def forward(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        return self.posterior(self.features(pieces))


class Decoder(nn.Module):
    def __init__(self, recipe: TextRecipe) -> None:
        super().__init__()
        self.words = nn.Embedding(recipe.words, recipe.embedding)
        self.bias = nn.Parameter(torch.zeros(recipe.words))
        self.latent_in = nn.Linear(recipe.latent, recipe.embedding, bias=False)
        self.lstm = nn.LSTM(recipe.embedding, recipe.hidden, batch_first=True)
        self.project = nn.Linear(recipe.hidden, recipe.embedding)
        self.latent_out = nn.Linear(recipe.latent, recipe.embedding, bias=False)
        self.dropout = nn.Dropout(recipe.dropout)
        # Tied embeddings start small, to suit the output layer, so they are scaled up as inputs.
        self.input_gain = recipe.embedding**0.5 / 2
        nn.init.normal_(self.words.weight, std=recipe.embedding**-0.5)
        nn.init.zeros_(self.latent_in.weight)
        nn.init.zeros_(self.latent_out.weight)

    def embed(self, previous: Tensor, latent: Tensor) -> Tensor:
        inputs: Tensor = self.dropout(self.words(previous) * self.input_gain) + self.latent_in(latent)
        return inputs

    def query(self, hidden: Tensor, latent: Tensor) -> Tensor:
        """The vector whose product with a word's embedding is its logit."""
        queries: Tensor = self.project(self.dropout(hidden)) + self.latent_out(latent)
        return queries

    def logits(self, queries: Tensor) -> Tensor:
        return nn.functional.linear(queries, self.words.weight, self.bias)

    def forward(self, previous: Tensor, latent: Tensor) -> Tensor:
        hidden, _ = self.lstm(self.embed(previous, latent[:, None]))
        return self.query(hidden, latent[:, None])


class TextVae(nn.Module):
    """The vocabulary is kept as JSON in a buffer, so that every checkpoint and bundle has its own."""

    vocabulary_json: Tensor

    def __init__(self, recipe: TextRecipe) -> None:
        super().__init__()
        self.encoder = Encoder(recipe)
        self.decoder = Decoder(recipe)
        self.register_buffer("vocabulary_json", torch.zeros(0, dtype=torch.uint8))
        self.register_load_state_dict_pre_hook(TextVae._resize_vocabulary)  # type: ignore[no-untyped-call]

    def read_vocabulary(self) -> Vocabulary:
        return Vocabulary.model_validate_json(self.vocabulary_json.cpu().numpy().tobytes())

    def store_vocabulary(self, vocabulary: Vocabulary) -> None:
        self.vocabulary_json = self.vocabulary_json.new_tensor(list(vocabulary.model_dump_json().encode()))

    def _resize_vocabulary(self, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
        self.vocabulary_json.resize_as_(state.get(f"{prefix}vocabulary_json", self.vocabulary_json))
