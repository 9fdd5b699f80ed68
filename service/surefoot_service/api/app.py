"""The application: its routes inside their guards, and what starts and stops with it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from surefoot.jobs.kernels import warm_up
from surefoot.run.pool import Pool
from surefoot_service.api import batch, certificates, images, models, policies, problems, records, solving, tables
from surefoot_service.api.access import Access
from surefoot_service.api.context import Context
from surefoot_service.api.intake import Intake
from surefoot_service.api.observer import Metrics, Observer
from surefoot_service.api.openapi import DESCRIPTION, add_example_certificate, complete_openapi
from surefoot_service.store.roles import Role
from surefoot_service.work.auditor import Auditor
from surefoot_service.work.catalog import Catalog

WEB = Path(__file__).parents[1] / "web"
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

router = APIRouter(tags=["Operations"])


def create_app(database: sa.Engine, scratch: Path, workers: int, queue: int, scheduler: str | None = None) -> FastAPI:
    """Requests and audits have `workers` processes each, so that neither can keep the other waiting."""
    catalog, pool = Catalog(database, scratch), Pool("requests", workers, warm_up, queue)
    auditor = Auditor(database, catalog, Pool("audits", workers, warm_up), scheduler)
    app = FastAPIOffline(
        title="Surefoot",
        version=version("surefoot"),
        description=DESCRIPTION,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        default_response_class=problems.AsciiJSONResponse,
        generate_unique_id_function=lambda route: route.name,
        lifespan=_lifespan,
    )
    app.state.context = Context(database, catalog, pool, auditor)
    app.state.metrics = Metrics(pool, auditor)
    for module in (solving, batch, models, tables, certificates, records, images, policies):
        app.include_router(module.router)
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=WEB, check_dir=False))
    problems.install(app)
    app.add_middleware(Intake)
    app.add_middleware(Access, database)
    app.add_middleware(Observer, app.state.metrics)
    complete_openapi(app)
    return app


@router.get("/", include_in_schema=False)
async def page() -> FileResponse:
    return FileResponse(WEB / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})


@router.get("/healthz")
async def healthz(request: Request) -> dict[str, Any]:
    """Answers as long as the server runs, however busy it is. `workers` is how many are warm."""
    return {"status": "ok", "workers": request.app.state.context.pool.ready}


@router.get("/v1/role")
async def get_role(request: Request) -> dict[str, Role]:
    """The `role` of the caller's key. On a server without keys, everyone is an admin."""
    key = request.scope["state"].get("key")
    return {"role": key.role if key else Role.ADMIN}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """Figures for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Context = app.state.context
    example = asyncio.create_task(add_example_certificate(app))
    try:
        await service.auditor.start()
        yield
    finally:
        example.cancel()
        await service.auditor.stop()
        await service.pool.stop()
