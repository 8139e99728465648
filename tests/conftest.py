import gc
import os
import shutil
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from portal import migrations
from portal.db import Model, db, on_sqlite, transaction
from portal.factory import create_app
from portal.scheduler.agents import polls
from portal.settings import Settings
from portal.web.security import limiter
from tests.support import agents, make
from tests.support.client import Api, Client
from tests.support.dovecot import Dovecot
from tests.support.email import SmtpServer
from tests.support.http import WebServer
from tests.support.servers import Postgres, RedisServer
from tests.support.site import Site, clean_environment

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Whoever runs the tests may have a real Rota set up in this shell.
for name in os.environ.keys() - clean_environment().keys():
    del os.environ[name]


def pytest_configure():
    gc.set_threshold(10_000)


def pytest_collection_finish():
    """The collected tests are a large heap, which each full garbage collection would walk again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """Workers and backups record their paths there, and the tests' do not belong among the user's."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def _push_request_context():
    """pytest-flask's own would carry the signed-in person from one client to the next."""


@pytest.fixture(scope="session")
def redis_server():
    server = RedisServer()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def apps():
    """One for each database, as making an application is slower than emptying its tables."""
    return {}


@pytest.fixture
def app(request, apps, backend, redis_server, tmp_path_factory):
    if backend not in apps:
        url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
        data = tmp_path_factory.mktemp("data")
        apps[backend] = create_app(
            Settings(data=data, database_url=url, redis_url=redis_server.url)
        )
        apps[backend].test_client_class, apps[backend].testing = Client, True
        apps[backend].rate_limits = {name: vars(limiter)[name] for name in ("_storage", "_limiter")}
        with apps[backend].app_context():
            migrations.upgrade()
    redis_server.client.flushall()
    # A process has one limiter, and each application that a test makes points it at its own Redis.
    vars(limiter).update(apps[backend].rate_limits, _storage_dead=False)
    with apps[backend].app_context():
        empty_tables()
        yield apps[backend]


def empty_tables():
    db.session.remove()
    with transaction():
        statements = _delete_statements()
        for statement in statements if on_sqlite() else [";".join(statements)]:
            db.session.connection().exec_driver_sql(statement)


@cache
def _delete_statements():
    return [f'DELETE FROM "{table.name}"' for table in reversed(Model.metadata.sorted_tables)]


@pytest.fixture
def client(app):
    return app.test_client()


@pytest.fixture
def admin(app):
    """The first admin: every role, and the team `main`, which may run commands."""
    return make.person("admin", "admin")


@pytest.fixture
def developer(admin):
    return make.person("developer", "developer", teams=["main"])


@pytest.fixture
def api_as(app):
    return lambda user=None, **limits: Api(app.test_client(), user and make.token(user, **limits))


@pytest.fixture
def api(api_as, admin):
    return api_as(admin)


@pytest.fixture
def browse_as(app):
    return lambda user: app.test_client().sign_in_as(user)


@pytest.fixture
def with_smtp(app, monkeypatch):
    """Mail is queued. Tests that send it start a server of their own."""
    monkeypatch.setattr(app.config["ROTA"], "smtp_url", "smtp://127.0.0.1:1")


@pytest.fixture
def smtp_server():
    server = SmtpServer()
    yield server
    server.stop()


@pytest.fixture
def smtp(app, smtp_server, monkeypatch):
    """A mail server that the test's own application sends to."""
    monkeypatch.setattr(app.config["ROTA"], "smtp_url", smtp_server.url)
    return smtp_server


@pytest.fixture(scope="session")
def token_provider():
    with WebServer() as server:
        yield server


@pytest.fixture(scope="session")
def dovecot(token_provider):
    server = Dovecot(f"{token_provider.url}/introspect")
    yield server
    server.remove()


@pytest.fixture
def new_site(tmp_path):
    sites = []

    def new(folder="site", **options):
        sites.append(Site(tmp_path / folder, **options))
        return sites[-1]

    yield new
    for site in sites:
        site.discard()
        print(site.logs())


@pytest.fixture(scope="session")
def migrated(request, tmp_path_factory):
    """Gives a site on which `rota migrate` has run, to copy. That is quicker than running it again."""

    @cache
    def site_for(backend):
        url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
        site = Site(tmp_path_factory.mktemp("migrated"), database_url=url)
        site.command("migrate")
        return site

    return site_for


@pytest.fixture
def cluster(request, backend, new_site, migrated):
    """A migrated database and a Redis, on which the test starts the parts that it wants."""
    original = migrated(backend)
    url = original.database_url and request.getfixturevalue("postgres").new_database(
        original.database_url
    )
    redis = RedisServer()
    site = new_site(database_url=url, redis_url=redis.url)
    site.redis = redis
    if original.data.exists():
        shutil.copytree(original.data, site.data)
    yield site
    site.discard()
    redis.stop()


@pytest.fixture
def new_agent(app, admin, monkeypatch):
    """Enrols and starts an agent that a test drives by hand. The team `main` has the pool `dmz`."""
    monkeypatch.setitem(app.extensions, "agent_polls", polls.Polls())
    monkeypatch.setattr(polls, "LOOK_EVERY", 0)
    agents.grant(admin.teams[0])

    def new(name="app1", pool="dmz", capacity=10):
        agent = agents.HandAgent(app)
        agent.enrol(agents.token(pool), name)
        return agent.start(capacity)

    return new
