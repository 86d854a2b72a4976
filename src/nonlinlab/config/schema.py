"""The types of a run's config. The defaults are in conf/."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError, WrapValidator

from nonlinlab.config.plain import Config
from nonlinlab.errors import UserError


def _must_be(words: str) -> WrapValidator:
    """One message in place of pydantic's, which has a line for each member of a union."""

    def check(value: Any, inner: Any) -> Any:
        try:
            return inner(value)
        except ValidationError:
            raise ValueError(f"must be {words}, not {value!r}") from None

    return WrapValidator(check)


Natural = Annotated[int, Field(ge=0), _must_be("a whole number of at least 0")]
Count = Annotated[int, Field(ge=1), _must_be("a whole number of at least 1")]
Number = Annotated[float, Field(ge=0, allow_inf_nan=False), _must_be("a number of at least 0")]
Flag = Annotated[bool, Field(strict=False), _must_be("true or false")]
Label = Annotated[str, Field(strict=False, coerce_numbers_to_str=True), _must_be("text")]
Direction = Annotated[Literal["min", "max"], _must_be("min or max")]


class _Section(BaseModel):
    # Keys that no field names are kept: a constructor takes them, or `ignored.refuse_unknown` names them.
    model_config = ConfigDict(strict=True, frozen=True, extra="allow")

    def plain(self) -> Config:
        """As it is stored, and as `instantiate` takes it."""
        return self.model_dump(by_alias=True, exclude_unset=True)


class Recipe(_Section):
    """A class or function, with its arguments."""

    target: str = Field(alias="_target_")


class ModelConfig(Recipe):
    kind: str | None = None
    hidden_channels: Count = 64  # for a network that names no width, these two only size its memory and threads
    num_layers: Count = 1
    dropout: Number = 0.0


class OwnModelConfig(ModelConfig):
    """In a user's network or layer, these names may mean something else."""

    bias: Flag | None = None
    residual: Flag | None = None
    virtual_node: Flag | None = None
    embed: Flag | None = None
    diffusion: Flag | None = None
    augment: Flag | None = None
    match_parameters: Flag | None = None


class DataConfig(Recipe):
    kind: str | None = None
    batch_size: Count
    num_workers: Natural
    seed: Natural
    standardise: Flag
    folds: Annotated[int, Field(ge=2), _must_be("a whole number of at least 2")] | None
    fold: Natural
    resplit: Flag = False


class OptimizerConfig(Recipe):
    lr: Number | None = None
    weight_decay: Number | None = None


class OutputConfig(_Section):
    model_config = ConfigDict(extra="forbid")

    loss: Annotated[Recipe | Literal["mse", "l1", "huber"] | None, _must_be("mse, l1, huber or a _target_")] = None
    weight: Number = 1.0
    metrics: dict[str, Recipe] = {}


class TaskConfig(OutputConfig):
    """The settings of the main output, and any further outputs."""

    class_weights: Annotated[
        Literal["balanced"] | dict[str | int | bool, Number] | None,
        _must_be("balanced, or a weight of at least 0 for some classes, as in {toxic:5}"),
    ] = None
    outputs: dict[str, OutputConfig] = {}
    directions: dict[str, Direction] = {}


class TrainerConfig(_Section):
    # Other accelerators, such as Apple's, lack the float64 that the SVD needs.
    accelerator: Annotated[Literal["auto", "cpu", "gpu", "cuda"], _must_be("auto, cpu or gpu")]
    devices: Annotated[
        Count | Literal["auto", -1] | Annotated[list[Natural], Field(min_length=1)],
        _must_be("auto, a positive number or a list of GPUs"),
    ]
    num_nodes: Count
    strategy: Annotated[Literal["auto", "ddp"], _must_be("auto or ddp")] = "auto"
    precision: Annotated[
        Literal[32, "32", "32-true", 64, "64", "64-true", "bf16-mixed", "16-mixed"],
        _must_be("one of 32-true, 64-true, 16-mixed or bf16-mixed"),
    ] = "32-true"
    max_epochs: Count
    enable_progress_bar: Flag = True

    @property
    def is_double(self) -> bool:
        return str(self.precision).startswith("64")

    @property
    def is_mixed(self) -> bool:
        return str(self.precision).endswith("mixed")


_Tag = Annotated[Label, Field(min_length=1, max_length=64)]


class WandbConfig(_Section):
    enabled: Flag
    project: Annotated[
        Label, Field(pattern=r"^[^/\\#?%:]{1,128}$"), _must_be(r"at most 128 characters, with none of / \ # ? % :")
    ] = "nonlinlab"
    entity: Label | None = None
    tags: Annotated[list[_Tag | None] | _Tag | None, _must_be("texts of 1 to 64 characters")] = []
    mode: Annotated[Literal["auto", "online", "offline"], _must_be("one of auto, online, offline")] = "auto"
    timeout: Number = 15
    log_model: Flag = False


class StabilityConfig(_Section):
    every: Count | None
    probe_size: Count


_ANY_LOGGER, _WANDB = "<any logger>", "<wandb>"


def _kind_of_logger(section: Any) -> str:
    return _ANY_LOGGER if isinstance(section, Recipe) or "_target_" in dict(section or {}) else _WANDB


class RunConfig(_Section):
    choices: dict[str, str]  # the option of each group that the config was composed from
    seed: Natural
    name: Label
    dataset: Label
    group: Label | None
    output_dir: None
    resume: None
    init_from: str | None
    trust: Literal[False]
    checkpoint_seconds: Number
    threads: Count | None
    monitor: Annotated[str, Field(pattern="^val/"), _must_be("a validation score such as val/loss")] | None
    patience: Count | None
    test: Flag
    parameter_budget: Count | None
    stability: StabilityConfig
    task: TaskConfig
    callbacks: dict[str, Recipe | None]
    trainer: TrainerConfig
    optimizer: OptimizerConfig
    scheduler: Recipe
    logger: Annotated[
        Annotated[WandbConfig, Tag(_WANDB)] | Annotated[Recipe, Tag(_ANY_LOGGER)], Discriminator(_kind_of_logger)
    ]
    data: DataConfig
    model: ModelConfig

    def with_section(self, name: str, section: Config) -> Self:
        return self.model_copy(update={name: typed(type(getattr(self, name)), section, name)})


def typed(kind: Any, section: Config, label: str = "") -> Any:
    """The section as a `kind`, or a message that names its first wrong key."""
    try:
        return kind.model_validate(section)
    except ValidationError as errors:
        error = errors.errors()[0]
    key = ".".join(str(part) for part in (label, *error["loc"]) if part not in ("", _ANY_LOGGER, _WANDB))
    messages = {
        "missing": f"{key} is required.",
        "extra_forbidden": f"There is no key {key}.",
        "value_error": f"{key} {error.get('ctx', {}).get('error')}.",
    }
    wanted = "a section of keys" if error["type"] in ("model_type", "dict_type") else "text"
    raise UserError(messages.get(error["type"], f"{key} must be {wanted}, not {error['input']!r}."))
