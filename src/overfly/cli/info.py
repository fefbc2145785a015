"""`overfly info`."""

import json

from overfly.cli.options import BandsOption, ImageArgument, JsonOption, ModalityOption


def info(
    image: ImageArgument,
    modality: ModalityOption = None,
    bands: BandsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what Overfly sees: size, bands, modality, resolution, place and stretch."""
    from overfly.imagery.scene import Scene
    from overfly.tasks.info import info as describe

    with Scene.open(image, modality, bands) as scene:
        facts = describe(scene)
    print(json.dumps(facts.to_json()) if as_json else facts)
