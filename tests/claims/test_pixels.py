import numpy as np
import pytest

from surefoot.claims.photometric import Lighting
from surefoot.claims.pixels import pixel_format
from surefoot.errors import InputError
from tests.pictures import classifier_of, save_light_meter, save_linear, scores

MEAN, STD = np.array([10.0, 20, 30]), np.array([50.0, 60, 70])


@pytest.mark.parametrize(
    ("shape", "table", "prepare"),
    [
        ((3, 4, 5), {}, lambda x: x.transpose(2, 0, 1)),
        ((4, 5, 3), {}, lambda x: x),
        ((1, 4, 5), {}, lambda x: x[None, ..., 0]),
        ((4, 5, 1), {"scale": 255}, lambda x: 255 * x),
        ((4, 5), {"mean": 0.5, "std": 0.25, "layout": "NHWC"}, lambda x: (x[..., 0] - 0.5) / 0.25),
        ((3, 5, 3), {"layout": "NHWC"}, lambda x: x),
        ((20,), {"height": 4, "width": 5}, lambda x: x.ravel()),
        ((60,), {"height": 4, "width": 5, "layout": "NCHW"}, lambda x: x.transpose(2, 0, 1).ravel()),
        (
            (3, 4, 5),
            {"channels": "BGR", "scale": 255, "mean": MEAN.tolist(), "std": STD.tolist()},
            lambda x: ((255 * x[..., ::-1] - MEAN) / STD).transpose(2, 0, 1),
        ),
    ],
)
def test_the_claims_network_is_the_users_own_pipeline(tmp_path, shape, table, prepare):
    rng = np.random.default_rng(0)
    path = save_linear(tmp_path / "m.onnx", shape, rng.normal(size=(3, np.prod(shape))) / 10, np.zeros(3))
    classifier = classifier_of(path, **table)
    form = pixel_format(classifier)
    pixels = rng.integers(0, 256, form.shape) / 255
    lighting = Lighting(classifier, form, pixels, (-1, 3), (-1, 1))
    lights = rng.uniform([-1, -1], [3, 1], (20, 2))
    expected = scores(path, [prepare(np.clip(alpha * pixels + beta, 0, 1)) for alpha, beta in lights])
    assert lighting.query(0).network(lights) == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert classifier.space.run(lighting.vectors(lights)) == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "table", "words"),
    [
        ((12,), {}, "not a picture"),
        ((5, 4, 4), {}, "not a picture"),
        ((3, 5, 3), {}, "two layouts"),
        ((48,), {"height": 4, "width": 4}, "two layouts"),
        ((3, 4, 4), {"layout": "NHWC"}, "does not fit"),
        ((3, 4, 4), {"height": 2, "width": 8}, "does not fit"),
        ((12,), {"height": 5, "width": 5}, "do not make 12 inputs"),
        ((12,), {"height": 4}, "both height and width"),
        ((3, 4, 4), {"scael": 255}, "Did you mean 'scale'"),
        ((3, 4, 4), {"channels": "grey"}, "channels must be"),
        ((3, 4, 4), {"std": [1, 0, 1]}, "std must be"),
        ((3, 4, 4), {"mean": [1, 2]}, "one for each channel"),
        ((3, 4, 4), {"mean": "half"}, "must be a number"),
    ],
)
def test_refusals(tmp_path, shape, table, words):
    with pytest.raises(InputError, match=words):
        pixel_format(classifier_of(save_light_meter(tmp_path / "m.onnx", shape), **table))
