"""The options that describe the data: how to read them, and the role of each column in the design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from causalrep.errors import InputError, suggestion
from causalrep.settings import changed, setting, settings_of, texts

# Every method takes these. It declares which of the others it `requires` and `accepts`.
READING = frozenset({"columns", "exclude", "missing", "types", "waves", "id", "unit", "array", "encoding"})


def _control(value: Any) -> str | tuple[str, ...] | None:
    entries = texts(value)
    return entries[0] if len(entries) == 1 else entries or None


def _encoding(value: Any) -> str:
    try:
        "a".encode(name := str(value))
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding {value!r} is not known. Give one of Python's names, such as utf-8, cp1250 (Central European), "
            "cp1251 (Cyrillic), cp932 (Japanese), gb18030 (Chinese) or mac-roman."
        ) from error
    return name


_column = partial(setting, None, kind=str, metavar="COL", parse=lambda value: ",".join(texts(value)))
_names = partial(setting, (), kind=tuple, metavar="NAMES")
_name = partial(setting, None, kind=str, metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """What the user says about the data. `causalrep discover --help` explains each field."""

    env: str | None = _column("The column that names each row's environment. With --control, also several.")
    control: str | tuple[str, ...] | None = setting(
        None, "The rows without an intervention: labels, or 'NT_*'.", kind=tuple, metavar="LABELS", parse=_control
    )
    interventions: str | None = setting(
        None, "Hard ones cut a latent off from its causes. Default: soft.", kind=str, choices=("soft", "hard")
    )
    target: str | None = _column("The column whose causes are wanted, or that is to be predicted.")
    time: str | None = _column("The column with each row's time: numbers or dates. Or two, as Date,Time.")
    series: str | None = _column("With --time: the column that names each row's series.")
    waves: tuple[str, ...] = _names("For one row a person: the waves in the columns' names, in order, as T1,T2,T3.")
    aux: str | None = _column("A continuous side variable with which the latents change.")
    pair: str | None = _column("The id that the two rows of a pair share. The earlier row is before.")
    labels: tuple[str, ...] = _names("Columns that hold known concepts, for training.")
    causes: tuple[str, ...] = _names("Columns that nothing in the study causes, such as age or a dose.")
    covariates: tuple[str, ...] = _names("Columns to adjust for.")
    id: str | None = _column("The column that names each row; copied to rows.csv.")
    unit: str | None = _column("The independent unit, such as a person, where one has several rows.")
    weights: str | None = _column("Sampling weights: how many of the population each row stands for.")

    columns: tuple[str, ...] = _names("Use only these: names or patterns, as 'E*,N*'.")
    exclude: tuple[str, ...] = _names("Leave these out: names or patterns.")
    missing: tuple[str, ...] = _names("A code that means skipped, such as 0 or -99.", metavar="VALUE")
    types: tuple[str, ...] = _names("continuous, ordinal, binary, nominal, or 'Low<Mid<High'.", metavar="NAMES=TYPE")
    counts: bool = setting(False, "The columns are counts, such as reads of genes.")
    n: int | None = setting(
        None, "DATA is a covariance or correlation matrix of this many rows.", kind=int, metavar="ROWS", least=3
    )
    array: str | None = _name("The array in an .npz, a workbook's sheet, or cells' layer or modalities.")
    encoding: str | None = _name("Of a text file that is neither Unicode nor Windows Western.", parse=_encoding)
    backbone: str | None = _name("For images: a pretrained model on huggingface.co, or its folder.")

    def __post_init__(self) -> None:
        if self.waves:  # the table is read with one row for each person and wave, under these names
            object.__setattr__(self, "time", self.time or "wave")
            object.__setattr__(self, "series", self.series or self.id or "person")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Return the options for keywords as people write them: one value or several, types as a mapping.

        >>> options = DataOptions.of({"missing": -99, "types": {"Q*": ["no", "maybe", "yes"]}})
        >>> options.missing, options.types
        (('-99',), ('Q*=no<maybe<yes',))
        """
        declared = settings_of(cls)
        for name in given.keys() - declared.keys():
            raise InputError(f"There is no option {name!r}. {suggestion(name, declared)}")
        return cls(**{name: declared[name].read(name, value) for name, value in given.items()})

    def given(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        return changed(self)


DATA_OPTIONS = frozenset(settings_of(DataOptions))
