"""Settings of the `compact` method, shared by its prediction and training code."""

from dataclasses import dataclass

from baobian.methods.base import TrainerSettings
from baobian.methods.gru_kernels import SIMD_WIDTH
from baobian.utils.errors import BaobianError
from baobian.utils.settings import SearchRange, declare_parameter, override_default


@dataclass(frozen=True)
class CompactSettings(TrainerSettings):
    """Architecture and training settings of the compact network."""

    embedding_size: int = declare_parameter(64, "dimension of an embedding", low=1, high=1024)
    hidden_size: int = declare_parameter(
        32,
        f"hidden units per direction, a multiple of {SIMD_WIDTH}",
        low=SIMD_WIDTH,
        high=1024,
        search=SearchRange(32, 96, step=SIMD_WIDTH),
    )
    vocabulary_size: int = declare_parameter(100_000, "maximum number of tokens and Chinese words", low=1)
    min_count: int = declare_parameter(2, "minimum frequency of a vocabulary entry", low=1)
    dropout: float = declare_parameter(0.2, "embedding dropout rate", high=0.9, search=SearchRange(0, 0.5))
    label_weight: float = declare_parameter(0.5, "weight of a label against the teacher's output", high=1)
    batch_size: int = declare_parameter(0, "texts per batch; 0 scales with the data, to 1,024", high=65_536)
    learning_rate: float = override_default(
        TrainerSettings, "learning_rate", 0.005, search=SearchRange(1e-3, 1e-2, log=True)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden_size % SIMD_WIDTH:
            raise BaobianError(f"hidden_size must be a multiple of {SIMD_WIDTH}, not {self.hidden_size}.")
