"""Builds the Flask application from the features."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from pkgutil import iter_modules

from apiflask import APIFlask
from flask import Blueprint

from portal.db import connect
from portal.settings import Settings, load
from portal.web import (
    access,
    errors,
    health,
    navigation,
    openapi,
    pages,
    security,
    submissions,
    tracing,
)
from portal.web.api import JsonRequest

FEATURES = (
    "accounts",
    "calendars",
    "machines",
    "scheduler",
    "desk",
    "tasks",
    "alerts",
    "ops",
    "insight",
    "importers",
)


def _folder(name: str) -> str:
    """Finds templates/ or static/: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return str(package / name if (package / name).is_dir() else package.parent / name)


def create_app(config: Settings | None = None) -> APIFlask:
    config = config or load()
    app = APIFlask(
        "portal",
        title="Rota",
        version=version("rota"),
        spec_path=f"{access.API_PREFIX}/openapi.json",
        docs_path=None,
        json_errors=False,
        template_folder=_folder("templates"),
        static_folder=_folder("static"),
    )
    app.request_class = JsonRequest
    app.json.sort_keys = False  # type: ignore[attr-defined]
    connect(app, config)
    tracing.init_app(app)
    access.init_app(app)
    security.init_app(app, config)
    submissions.init_app(app)
    navigation.init_app(app)
    errors.init_app(app)
    app.register_blueprint(health.blueprint)
    for blueprint in blueprints():
        app.register_blueprint(blueprint)
    openapi.init_app(app)
    pages.init_app(app)
    return app


def blueprints() -> list[Blueprint]:
    """Every blueprint that a module in a feature's views/ defines."""
    found = []
    for feature in FEATURES:
        views = import_module(f"portal.{feature}.views")
        for module in iter_modules(views.__path__, f"{views.__name__}."):
            names = vars(import_module(module.name))
            found += [each for each in names.values() if isinstance(each, Blueprint)]
    return found
