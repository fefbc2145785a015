import numpy as np
import pytest
import rasterio
from affine import Affine


@pytest.fixture
def save(tmp_path):
    """Write (height, width[, bands]) values through GDAL, by default as a GeoTIFF in UTM."""

    def write(values, name="scene.tif", names=(), colours=(), tags=None, **profile):
        bands = np.moveaxis(np.atleast_3d(values), -1, 0)
        if not {"gcps", "rpcs"} & set(profile):
            profile = {"crs": "EPSG:32631", "transform": Affine(10, 0, 5e5, 0, -10, 57e5)} | profile
        count, height, width = bands.shape
        profile = {"driver": "GTiff", "dtype": bands.dtype} | profile
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with rasterio.open(path, "w", width=width, height=height, count=count, **profile) as file:
            if colours:
                file.colorinterp = [rasterio.enums.ColorInterp[colour] for colour in colours]
            if names:
                file.descriptions = names
            file.write(bands)
            file.update_tags(**tags or {})
        return path

    return write


@pytest.fixture
def sea():
    """8-bit speckle with a bright ship."""
    amplitude = np.sqrt(np.random.default_rng(0).gamma(3, 400, (300, 700)))
    amplitude[140:150, 400:440] = 240
    return amplitude.clip(1, 255).astype(np.uint8)
