"""`nonlinlab inspect`."""

from argparse import Namespace

from nonlinlab.cli.arguments import Words, composer_for
from nonlinlab.config.composition import keys_of
from nonlinlab.config.ignored import refuse_unknown
from nonlinlab.config.validation import checked_data
from nonlinlab.errors import UserError
from nonlinlab.runs.status import what_was_read


def run(arguments: Namespace) -> int:
    overrides = Words(arguments.overrides).rest
    if not keys_of(overrides) & {"data", "experiment", "model"}:
        raise UserError("Say which kind of data it is: data=graphs, smiles, nodes, vectors or molecules.")
    config = composer_for(arguments).compose(overrides)
    refuse_unknown(config, keys_of(overrides))
    section = checked_data(config["data"])
    from nonlinlab.data import Dataset
    from nonlinlab.data.reading import read_source
    from nonlinlab.data.split_data import SplitData

    source = read_source(section.plain())
    if isinstance(source, Dataset):
        data = SplitData(source, section.plain())
        source.encode(data.spec)  # a run would be refused here
        print(what_was_read(data.facts()))
    else:
        from nonlinlab.data.foreign_module import ForeignData  # which imports Lightning

        print(what_was_read(ForeignData(source, section.seed).facts()))
    return 0
