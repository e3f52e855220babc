"""A parsed command line as a stage and its data, with the runs that it builds on and the identity of its own."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
from jsonargparse import ArgumentParser, Namespace

from partlab.cli.arguments import CommandLine
from partlab.cli.own_code import import_networks
from partlab.cli.recipes import upstream_config
from partlab.data import ShapeData
from partlab.digests import code_digest
from partlab.errors import PartlabError
from partlab.inference import model_file
from partlab.inference.kinds import kind_of
from partlab.nets import STORABLE
from partlab.runs import folders, identity
from partlab.runs.checkpoint_file import Checkpoint, checkpoint_record, load_checkpoint
from partlab.runs.identity import PLACEMENT_OPTIONS, Settings, StoredRun
from partlab.stages import Stage

# An upstream stage trains on the same data.
SHARED_DATA = (
    *("category", "source", "scans", "parts", "frame"),
    *("builtin_shapes", "skip_damaged", "allow_overlap", "prompts"),
)
MAX_UPSTREAM_DEPTH = 8


def _as_flags(options: Mapping[str, Any]) -> list[str]:
    return [f"--{name}={v if isinstance(v, str) else json.dumps(v)}" for name, v in options.items() if v is not None]


def _fill_open(arguments: Namespace, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if name in arguments and arguments[name] is None:
            arguments[name] = value


class Experiment:
    """Everything about a command but its Trainer.

    Attributes:
        specified: The settings as given, which ``config.yaml`` keeps. ``settings`` has the open ones filled in.
        stored: What the checkpoint was trained under, if the command names one.
    """

    stage: Stage
    data: ShapeData

    def __init__(self, parser: Any, verb: str, command: CommandLine, depth: int = 0) -> None:
        self.parser = parser
        self.verb = verb
        self.command = command
        self.depth = depth
        self.config = parser.parse_args([verb, *command.arguments()])
        self.settings = self.config[verb]
        self.settings.name = self.settings.name or (command.files[0].name if command.files else "experiment")
        self.checkpoint: Checkpoint | None = None
        self.stored = StoredRun({}, {})
        self.run_folder: Path | None = None

    def plain(self) -> Settings:
        plain = yaml.safe_load(self.parser.dump(self.config, skip_none=False))[self.verb]
        # Whether 10 parses as 10 or as 10.0 depends on what was imported first, and must not change a run's key.
        if (clip := plain["trainer"]["gradient_clip_val"]) and clip == int(clip):
            plain["trainer"]["gradient_clip_val"] = int(clip)
        return {name: value for name, value in plain.items() if name not in ("ckpt_path", "categories", "presets")}

    @property
    def folder(self) -> Path:
        """Where this experiment's runs lie."""
        return Path(self.settings.trainer.default_root_dir) / self.settings.name

    def _network_class(self) -> Any:
        return resolve_name(self.settings.model.init_args.network.class_path)

    def _fill_network(self, values: Mapping[str, Any]) -> None:
        arguments = self.settings.model.init_args.network.get("init_args", Namespace())
        if values.get("dims") and "dims" in arguments:
            known = {name: value for name, value in values["dims"].items() if name in self._network_class().SIZES}
            arguments.dims = known | (arguments.dims or {})
        _fill_open(arguments, {name: value for name, value in values.items() if name != "dims"})

    def _same_network(self, blueprint: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a stored network of this experiment's class, or of one that it derives from."""
        stored = blueprint["modules"].get(resolve_name(self.settings.model.class_path).ROLE, {})
        names = {kind.__name__ for kind in self._network_class().__mro__}
        return stored["arguments"] if stored.get("kind", "").rpartition(".")[2] in names else {}

    def _set_size(self, size: str) -> None:
        self.settings.size = size
        for arguments in (self.settings.model.init_args, self.settings.model.init_args.network.get("init_args", {})):
            if "size" in arguments:
                arguments.size = size

    def _follow_initial_model(self) -> None:
        """Fine-tuning keeps the size and dimensions of a model of the same network."""
        record = model_file.read_record(self.settings.init_from)
        if arguments := self._same_network(record["blueprint"]):
            size = record["about"].get("size", self.settings.size)
            if size != self.settings.size and self.command.sets("size"):
                raise PartlabError(
                    f"--init_from {self.settings.init_from} is of the {size} size, and this experiment of the "
                    f"{self.settings.size} size; pass --size {size}"
                )
            self._set_size(size)
            self.specified["size"] = size
            self._fill_network({"dims": arguments.get("dims")})

    def _open_checkpoint(self, path: Path) -> None:
        """What the settings leave open is the checkpoint's, whatever the defaults have become since."""
        self.checkpoint = load_checkpoint(path)
        self.run_folder = path.resolve().parents[1] if path.resolve().parent.name == "checkpoints" else None
        self.stored = identity.stored_run(self.checkpoint, self.run_folder)
        if self.settings.init_from and not self.command.sets("size") and self.stored.settings:
            self._set_size(self.stored.settings["size"])
            self.specified["size"] = self.settings.size
        if self.stored.settings.get("size", self.settings.size) == self.settings.size:
            record = checkpoint_record(self.checkpoint)
            self._fill_network(self._same_network(record["blueprint"]))
            _fill_open(self.settings.model.init_args, record["optimiser"])

    def _plain_data(self) -> ShapeData:
        parser = ArgumentParser()
        parser.add_subclass_arguments(ShapeData, "data")
        return parser.instantiate_classes(Namespace(data=self.settings.data.clone())).data

    def instantiate(self) -> Namespace:
        """Make the stage and the data, and fill in the settings from them. Nothing is trained or written."""
        if self.settings.init_from:
            given = Path(self.settings.init_from).expanduser()
            is_shipped = model_file.find(given) not in (None, given, given / model_file.FILE_NAME)
            self.settings.init_from = str(given if is_shipped else given.resolve())
        self.specified = self.plain()
        stage_class = resolve_name(self.settings.model.class_path)
        data = self._plain_data()
        stage_class.check_data(data)
        if self.settings.ckpt_path:
            self._open_checkpoint(Path(self.settings.ckpt_path))
        else:
            if self.settings.init_from:
                self._follow_initial_model()
            self._fill_network(stage_class.network_defaults(self.settings.model.init_args.as_dict(), data))
        instances = self.parser.instantiate_classes(self.config)
        self.stage = stage = instances[self.verb].model
        self.data = instances[self.verb].data
        stage.step_kind = self.settings.step
        stage.init_from = self.settings.init_from
        stage.network_classes += import_networks(self.settings.networks)
        self._fill_network(stage.network.arguments)
        _fill_open(self.settings.model.init_args, stage.optimiser_settings())
        return instances

    def _upstream_experiment(self, role: str, name: str) -> tuple[Experiment, list[str]]:
        if self.depth == MAX_UPSTREAM_DEPTH:
            raise PartlabError(f"upstream.{role}: {name} builds on itself; break the circle")
        own = self.specified["data"]["init_args"]
        presets = [str(file.path) for file in self.command.files[1:] if file.is_preset]
        arguments = [f"--config={file}" for file in (upstream_config(name, own["category"]), *presets)]
        arguments += _as_flags({option: self.specified[option] for option in ("size", "step", "seed_everything")})
        theirs = Experiment(self.parser, "fit", CommandLine(arguments)).settings.data.init_args
        shared = {option: own[option] for option in SHARED_DATA if option in own} | self.data.upstream_arguments()
        arguments += _as_flags({f"data.{option}": value for option, value in shared.items() if option in theirs})
        arguments += _as_flags({f"trainer.{option}": self.specified["trainer"][option] for option in PLACEMENT_OPTIONS})
        arguments += _as_flags(self.stage.upstream_options(role))
        return Experiment(self.parser, "fit", CommandLine(arguments), self.depth + 1), arguments

    def _upstream_run(self, role: str, name: str) -> Path:
        if not name.endswith((".yaml", ".yml")) and (Path(name).name != name or _is_model(Path(name))):
            path = model_file.locate(name).resolve()
            return path.parent if path.name == model_file.FILE_NAME else path
        upstream, arguments = self._upstream_experiment(role, name)
        run = upstream.finished_run(arguments)
        # Its classes were named by a config, so they are as trusted as this experiment's own.
        for network in upstream.stage.network_classes:
            if network not in (*STORABLE.values(), *self.stage.network_classes):
                self.stage.network_classes.append(network)
                self.specified["networks"].append(kind_of(network))
        return run.resolve()

    def find_upstream(self) -> None:
        """Get the upstream runs, training them first if need be. The settings name those runs from here on."""
        self.data.training_size()
        filled = self.stage.roles_from_initial(self.data)
        runs: dict[str, str | None] = dict.fromkeys(self.settings.upstream)
        for role, name in self.settings.upstream.items():
            if name and (role in self.command.flagged_roles or (role not in filled and self.stage.needs_role(role))):
                runs[role] = str(self._upstream_run(role, name))
        self.specified["upstream"] = runs
        self.stage.upstream = {role: run for role, run in runs.items() if run}

    def identify(self, sources: Mapping[str, str] | None = None) -> dict[str, Any]:
        """``sources`` are the digests of the upstream weights, where those runs are not to be looked at again."""
        if sources is None:
            named = {**self.stage.upstream, "init_from": self.stage.init_from}
            sources = {role: model_file.digest_of(run) for role, run in named.items() if run}
        # What the pipeline gains from upstream is told by its weights.
        carried = {
            id(m) for n in self.stage.pipeline.networks().values() if n is not self.stage.network for m in n.modules()
        }
        parts = [self.data, *(module for module in self.stage.modules() if id(module) not in carried)]
        code = code_digest(kind for part in parts for kind in type(part).__mro__)
        return identity.identify(self.plain(), self.data, code, sources)

    def finished_run(self, arguments: Sequence[str]) -> Path:
        """A finished run of this experiment, trained or resumed first by ``partlab fit arguments`` if need be."""
        self.instantiate()
        self.find_upstream()
        return folders.ensure_run(self.folder, self.identify()["key"], [*arguments, *self.network_flags])

    @property
    def network_flags(self) -> list[str]:
        """They name the user's classes that a checkpoint holds, when its upstream runs are not looked at."""
        return [f"--networks={name}" for name in self.specified["networks"]]

    def resumed(self) -> StoredRun:
        """The settings and identity of the run that goes on, which must be the checkpoint's own."""
        earlier = self.stored.settings.get("upstream", {})
        for role, name in self.command.flagged_roles.items():
            if (
                name
                and _is_model(Path(name))
                and model_file.locate(name).resolve().parent != Path(earlier.get(role) or "")
            ):
                raise PartlabError(f"--upstream.{role}: a resumed run keeps the networks in its checkpoint; drop it")
        identity.check_same_run(self.stored, self.specified, self.data, self.stage.optimiser_settings())
        present = self.identify(self.stored.identity.get("sources", {}))
        settings = deepcopy(self.specified) | {"upstream": earlier or self.specified["upstream"]}
        return StoredRun(settings, identity.after_resuming(self.stored.identity, present))


def _is_model(path: Path) -> bool:
    return model_file.find(path) is not None
