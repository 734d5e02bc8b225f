"""The option of every command that takes an ONNX network."""

import click


def _pairs(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    pairs = dict(text.split("=", 1) for text in texts if "=" in text)
    if len(pairs) < len(texts):
        raise click.BadParameter("write each key once, as KEY=VALUE, like output=mean.")
    return pairs


network_option = click.option(
    "--network",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="For an ONNX network: input=NAME, output=NAME, state.INPUT=NAME, scale=task|normalised.",
)
