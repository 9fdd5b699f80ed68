"""The routes for pictures. They pass a picture on as text, and only a worker decodes it."""

import base64
import json
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from starlette.datastructures import FormData
from starlette.types import Message

from surefoot.claims.classifier import Classifier
from surefoot.explain.photometric.result import ImageResult, View
from surefoot.jobs.pictures import CheckImage
from surefoot.run.models import ModelFiles, load
from surefoot_models.gtsrb import signs
from surefoot_service.api.bodies import Body, ClassName, ModelName, Question
from surefoot_service.api.context import Service
from surefoot_service.api.examples import answers, examples
from surefoot_service.api.problems import AsciiJSONResponse

MAX_FORM_FIELDS = 32

Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Picture = Annotated[str, Field(description="A PNG, JPEG or PPM file, in base64 or as a data URL.")]


class ImageBody(Question):
    image: Picture
    contrast: tuple[Number, Number] = Field((1, 1), description="The range of α in clip(α·pixel + β, 0, 1).")
    brightness: tuple[Number, Number] = Field((0, 0), description="The range of β.")
    target: ClassName = Field(None, description="By default the picture's own class.")
    map: bool = Field(True, description="Map the range when it is not proved whole.")


class RelightBody(Body):
    model: ModelName
    image: Picture
    contrast: Number = 1
    brightness: Number = 0


class Sign(BaseModel):
    id: str
    image: str = Field(description="A PNG file, as a data URL.")


class FormsAsJson(APIRoute):
    """A route that also takes its JSON body as a multipart form, with the picture as a file."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_either(request: Request) -> Response:
            if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await handle(request)
            async with request.form(max_files=1, max_fields=MAX_FORM_FIELDS) as form:
                bodies = [json.dumps({name: await _form_value(form, name) for name in form}).encode()]

            async def receive() -> Message:
                """The body, once. After it comes only the news that the client has left."""
                return {"type": "http.request", "body": bodies.pop()} if bodies else await request.receive()

            scope = {**request.scope, "headers": [(b"content-type", b"application/json")]}
            return await handle(Request(scope, receive))

        return handle_either


async def _form_value(form: FormData, name: str) -> Any:
    """A range is its field given twice, or two numbers in one field."""
    value = form[name]
    if not isinstance(value, str):
        return base64.b64encode(await value.read()).decode()
    if name not in ("contrast", "brightness", "timeout"):
        return value or None
    words = " ".join(map(str, form.getlist(name))).strip("[] ").replace(",", " ").split()
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        return value
    return numbers[0] if len(numbers) == 1 else numbers or None


router = APIRouter(prefix="/v1/images", tags=["Images"], route_class=FormsAsJson)


def _sign(name: str) -> str:
    return "data:image/png;base64," + base64.b64encode(signs()[name].read_bytes()).decode()


_CHECK = {"A stop sign": {"contrast": [0.8, 1.2], "brightness": [-0.1, 0.1]}}
_RELIGHT = {"A stop sign at dusk": {"contrast": 0.8, "brightness": -0.1}}
_examples = partial(examples, model="gtsrb", image=_sign("stop"))


@router.post("/check", **answers(ImageResult))
async def check_image(body: Annotated[ImageBody, _examples(_CHECK)], service: Service) -> Response:
    """Does the picture keep its class for every contrast and brightness in the two ranges?"""
    job = body.job(_CheckUpload, picture=body.image)
    return AsciiJSONResponse(await service.answer(job, [await service.model(body.model)]))


@router.post("/relight", **answers(View))
async def relight(body: Annotated[RelightBody, _examples(_RELIGHT)], service: Service) -> View:
    """The picture in one light as an 8-bit PNG, and the class that the model gives it. This proves nothing."""
    model = await service.model(body.model)
    return await service.read(_relight, model, body.image, body.contrast, body.brightness, field="image")


@router.get("/signs")
def list_signs() -> list[Sign]:
    """The drawn signs that come with the `gtsrb` model."""
    return [Sign(id=name, image=_sign(name)) for name in signs()]


class _CheckUpload(CheckImage):
    """Its picture is in base64."""

    def answer(self, model: Classifier, *others: Classifier) -> ImageResult:
        from surefoot.explain.photometric.pictures import from_base64

        return CheckImage.answer(replace(self, picture=from_base64(self.picture)), model)


def _relight(model: ModelFiles, image: str, contrast: float, brightness: float) -> View:
    from surefoot.explain.photometric.check import relight
    from surefoot.explain.photometric.pictures import from_base64

    return relight(load(model), from_base64(image), contrast, brightness)
