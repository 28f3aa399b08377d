"""The fields of a text recipe."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from stegokit.runtime.manifest import Record
from stegokit.train.recipe import Recipe


class EncoderRecipe(Record):
    """A pretrained BERT, and its shape, so that a checkpoint loads without the hub."""

    name: str = "google-bert/bert-base-uncased"  # a hub name or a folder
    layers: PositiveInt = 12
    width: PositiveInt = 768
    heads: PositiveInt = 12
    feed_forward: PositiveInt = 3072
    pieces: int = Field(30522, ge=8)  # word pieces to keep; those in the data come first
    frozen: bool = True  # each line's features are then computed once


class WritingRecipe(Record):
    """Applied when text is written, never in training or to perplexity."""

    min_p: float = Field(0.0, ge=0, lt=1)
    like_strength: NonNegativeFloat = 5.5  # how far from the prior `like` moves the latent
    avoid: str = ""  # words that are never written
    damp: dict[str, PositiveFloat] = Field(
        default_factory=dict
    )  # multiplies the probability of a word or mark


class TextRecipe(Recipe):
    family: Literal["text"]
    encoder: EncoderRecipe = EncoderRecipe()
    writing: WritingRecipe = WritingRecipe()
    column: str | None = None  # the CSV column or JSON field that holds the text
    longest_line: int = Field(40, ge=2)  # in words and marks
    words: int = Field(8192, ge=8)
    latent: PositiveInt = 32
    embedding: PositiveInt = 256
    hidden: PositiveInt = 512
    dropout: float = Field(0.1, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 0.05
    free_nats: NonNegativeFloat = 2.0  # free bits: each line's unpenalised KL, split over the dimensions
    kl_weight: NonNegativeFloat = 4.0  # on the KL above that
    overlap_weight: NonNegativeFloat = 3.0  # on the means' covariance, to decorrelate the dimensions
    topic_weight: NonNegativeFloat = 1.0  # on a bag-of-words loss: rarer words from the latent alone
    common_words: PositiveInt = 384  # always in the sampled softmax; half are left out of the topic loss
