"""Writes the reference pages from the code. `--picture DIR` also crops a demo's spectrum.png."""

import inspect
import sys
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import typer

import starsweep as ss
from starsweep.cli import build_app
from starsweep.priors.distributions import Prior

DOCS = Path(__file__).parent
_MADE = "`python docs/make.py` writes this page from the code."
_GUIDES = {
    "fitting.md": "demo fit mock",
    "inputs.md": "inspect",
    "surveys.md": "survey",
    "xp.md": "xp",
    "shipping.md": "check package",
    "building.md": "build grid export",
    "training.md": "train",
    "calibration.md": "calibrate-lines calibrate-errors",
    "minesweeper.md": "import",
    "xp-models.md": "build-xp calibrate-xp",
}
_FIRST_ROW = 0.341  # of the height of spectrum.png
_WIDEST = 88


def _row(parameter) -> str:
    is_argument = parameter.param_type_name == "argument"
    if is_argument:
        name = parameter.metavar or parameter.name.upper()
    else:
        name = " / ".join([*parameter.opts, *parameter.secondary_opts])
        name += "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    if parameter.required:
        default = "Required"
    elif isinstance(parameter.show_default, str):
        default = parameter.show_default
    elif isinstance(parameter.default, bool):
        default = "on" if parameter.default else ""
    else:
        default = "" if parameter.default is None else f"`{parameter.default}`"
    cells = (f"`{name}`", (parameter.help or "").replace("*", r"\*"), default)
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"


def commands() -> Iterator[str]:
    yield "# Command reference"
    yield (
        f"{_MADE} `starsweep COMMAND --help` prints the same. "
        "A command that needs an [extra](install.md#extras) names it."
    )
    found = typer.main.get_command(build_app()).commands
    guides = {name: page for page, names in _GUIDES.items() for name in names.split()}
    for name in sorted(found, key=list(guides).index):
        title = (DOCS / guides[name]).read_text("utf-8").partition("\n")[0].lstrip("# ")
        yield f"## starsweep {name}"
        yield f"{' '.join(found[name].help.split())} See [{title}]({guides[name]})."
        yield "\n".join(
            ["| Option | Meaning | Default |\n|---|---|---|", *map(_row, found[name].params)]
        )


def _call(name: str, function) -> str:
    signature = inspect.signature(function, annotation_format=Format.STRING)
    plain = [
        each.replace(annotation=each.empty, default=...)
        if isinstance(each.default, Path)
        else each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    text = str(inspect.Signature(plain)).replace("Ellipsis", "...").replace("<factory>", "...")
    if len(name + text) > _WIDEST:
        indent = {"initial_indent": "    ", "subsequent_indent": "    "}
        text = f"(\n{textwrap.fill(text[1:-1], _WIDEST, **indent)}\n)"
    return name + text


def _described(thing) -> str:
    """A dataclass with no docstring is given its signature as one."""
    text = inspect.cleandoc(thing.__doc__ or "")
    return "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text


def _members(name: str, kind: type) -> Iterator[str]:
    for member, value in vars(kind).items():
        is_attribute = isinstance(value, property | cached_property)
        if not member.startswith("_") and (is_attribute or inspect.isroutine(value)):
            value = getattr(kind, member)
            call = member if is_attribute else " ".join(_call(member, value).split())
            if text := " ".join(_described(value).split()):
                yield f"- `{name}.{call.replace('( ', '(').replace(' )', ')')}`: {text}"


def api() -> Iterator[str]:
    yield "# Python reference"
    yield f"{_MADE} These are the public names, after `import starsweep as ss`."
    groups = {"Functions": [], "Classes": [], "Priors": []}
    for name in ss.__all__:
        thing = getattr(ss, name)
        kind = "Functions" if inspect.isfunction(thing) else "Classes"
        groups["Priors" if kind == "Classes" and issubclass(thing, Prior) else kind].append(name)
    for group, names in groups.items():
        yield f"## {group}"
        for name in names:
            thing = getattr(ss, name)
            yield f"### ss.{name}"
            if fields := getattr(thing, "model_fields", None):
                yield f"Keywords: {', '.join(f'`{field}`' for field in fields)}."
            elif thing is not ss.StarsweepError:
                yield f"```text\n{_call(f'ss.{name}', thing)}\n```"
            yield _described(thing).replace("docs/settings.md", "[Settings](settings.md)")
            if group == "Classes" and not fields:
                yield "\n".join(_members(name, thing))


def pages() -> dict[str, str]:
    made = {"commands.md": commands(), "api.md": api()}
    return {name: "\n\n".join(filter(None, parts)) + "\n" for name, parts in made.items()}


def crop_picture(demo: Path) -> None:
    from PIL import Image

    with Image.open(demo / "spectrum.png") as whole:
        top = whole.convert("RGB").crop((0, 0, whole.width, round(_FIRST_ROW * whole.height)))
    top.quantize(64).save(DOCS / "figures" / "demo.png", optimize=True)


if __name__ == "__main__":
    for page, content in pages().items():
        (DOCS / page).write_text(content, "utf-8")
    if sys.argv[1:2] == ["--picture"]:
        crop_picture(Path(sys.argv[2]))
