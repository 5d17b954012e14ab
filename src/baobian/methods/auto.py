"""`auto`: a cascade of `linear` and a pretrained `compact` model with a refitted output layer."""

from dataclasses import dataclass
from typing import Self

from baobian.methods.base import Scores, TrainingSet
from baobian.methods.compact import Compact
from baobian.methods.compact_settings import CompactSettings
from baobian.methods.ensemble import Cascade, CascadeSettings, FittedMember, Member
from baobian.methods.linear import LinearSettings
from baobian.utils.errors import BaobianError
from baobian.utils.settings import override_default


@dataclass(frozen=True)
class AutoSettings(CascadeSettings, LinearSettings):
    """Settings of the cascade and of its `linear` member."""

    tolerance: float = override_default(CascadeSettings, "tolerance", 0.003, search=None)


class Auto(Cascade[AutoSettings]):
    """The default method.

    Unlike `Ensemble`, it is calibrated again: both members are cross-validated, so the calibration of the
    cascade has as many rows as theirs.
    """

    settings_type = AutoSettings

    @classmethod
    def fit(cls, data: TrainingSet, settings: AutoSettings) -> tuple[Self, Scores]:
        teacher = data.teacher
        if teacher is None or not isinstance(network := teacher.method, Compact):
            raise BaobianError("auto builds on a compact model. Pass a compact teacher, or omit the teacher.")

        def adapt_teacher() -> FittedMember:
            member_settings = CompactSettings.from_mapping(teacher.settings, teacher.settings)
            return Member.from_method("compact", member_settings, *network.refit_output_layer(data), data)

        pretrained = data.texts.get_or_compute("pretrained", (teacher, data.seed), adapt_teacher)
        linear = Member.fit("linear", settings.convert_to(LinearSettings), data)
        return cls.from_members([linear, pretrained], data, settings)
