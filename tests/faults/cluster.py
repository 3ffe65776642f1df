"""A server on the real services, each of whose parts a test can end and start again."""

from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psutil
import psycopg

from tests.faults.gateway import Gateway
from tests.services import backends
from tests.services.deployment import PROGRAMS, Deployment
from tests.services.processes import clean_environment, free_ports, wait_for


class Part(ExitStack):
    """`start` gives the context in which it runs."""

    def __init__(self, start):
        super().__init__()
        self._start = start
        self.start()

    def start(self):
        self.running = self.enter_context(self._start())

    def kill(self, draw):
        """`kill -9` one of its own processes, or all. Like a supervisor, start it again only if the first one died."""
        first = psutil.Process(self.running.pid)
        own = [first, *filter(_is_python, first.children(recursive=True))]
        victims = own if draw.random() < 0.3 else [draw.choice(own)]
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        if first in victims:
            self.close()
            wait_for(lambda: not any(map(_is_python, own)), "its other processes to end")
            self.start()


def _is_python(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE and "python" in process.exe()
    return False


@dataclass
class Cluster:
    server: Deployment
    gateway: Gateway
    parts: dict[str, Part]

    def sql(self, statement, *parameters):
        with psycopg.connect(self.server.variables["SEALCASE_DATABASE_URL"], autocommit=True) as database:
            cursor = database.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def clustered(folder, **settings):
    web, database, broker = free_ports(3)
    with ExitStack() as stack:
        data, s3 = stack.enter_context(backends.postgres_folder()), stack.enter_context(backends.s3())
        gateway = stack.enter_context(Gateway(s3["SEALCASE_S3_ENDPOINT"]))
        parts = {
            "postgres": stack.enter_context(Part(lambda: backends.postgres_server(data, database, durable=True))),
            "redis": stack.enter_context(Part(lambda: backends.redis(broker))),
        }
        settings |= s3 | parts["postgres"].running | parts["redis"].running
        settings |= {"SEALCASE_S3_ENDPOINT": gateway.url, "SEALCASE_DATA_DIR": str(folder / "data")}
        variables = clean_environment(folder / "home", PATH="/usr/local/bin:/usr/bin:/bin", **settings)
        server = Deployment(f"http://127.0.0.1:{web}", folder, variables, PROGRAMS)
        starts = {
            "web": server.serve,
            "worker": lambda: server.process("worker"),
            "beat": lambda: server.process("beat"),
        }
        parts |= {name: stack.enter_context(Part(start)) for name, start in starts.items()}
        yield Cluster(server, gateway, parts)
