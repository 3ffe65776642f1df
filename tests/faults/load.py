"""Agents at work on one team, a ledger of all that they were told is safe, and the audit that holds us to it."""

import json
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPException

from sealcase.format.digest import digest_of
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore
from sealcase.store.references import referenced, unreadable
from tests.faults.extent import LONG, SEED
from tests.services.deployment import Machine
from tests.services.processes import wait_for
from tests.services.samples import pack_of, plain_seal


class Load:
    def __init__(self, agent, folder):
        self.agent, self.machine, self._store = agent, Machine(folder, agent), folder / "store"
        self.machine.variables["SEALCASE_HOME"] = str(self._store)
        self.blobs, self.seals, self.asked, self.sealed = {}, {}, set(), set()
        self.statuses, self.client = Counter(), None
        self._intended, self._stop = [], threading.Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(3) as pool:
            agents = [pool.submit(self._post, 0), pool.submit(self._post, 1), pool.submit(self._seal)]
            try:
                wait_for(lambda: self.seals or any(each.done() for each in agents), "the first seal")
                yield
            finally:
                self._stop.set()
        for each in agents:
            each.result()

    def kill_client(self):
        wait_for(lambda: self.client and self.client.poll() is None, "a client to kill")
        self.client.kill()

    def audit(self, hurry):
        """`hurry` makes the retries due that would otherwise wait for minutes."""
        server = self.agent.server
        wait_for(lambda: self._call("GET", "seals"), "the server to answer")
        assert set(self.statuses) <= {200, 201, 202, 503}, self.statuses
        assert "Damaged: 0" in server.manage("fsck", "--team", self.agent.team)
        for digest, data in self.blobs.items():
            assert self.agent.download(f"blobs/{digest}") == data
        for seal_id, document in self.seals.items():
            assert json.loads(self.agent.download(f"seals/{seal_id}/document")) == document
        # What was never acknowledged is sent again, as an agent would, and must make no second run.
        runs = {self._deliver(*each) for each in self._intended if each[0] not in self.seals.values()}
        runs |= self.seals.keys() | self._push_and_check_client()
        assert None not in runs
        reports = {seal_id: self._finished_reruns(seal_id, hurry) for seal_id in runs}
        scheduled = [[each["verdict"] for each in found if each["scheduled"]] for found in reports.values()]
        assert all(each == ["reproduced"] for each in scheduled), reports
        assert self.asked <= {each["id"] for found in reports.values() for each in found}
        # Someone who asks for a rerun is told at once when its bytes read wrong.
        assert {each["verdict"] for found in reports.values() for each in found} <= {"reproduced", "blocked", "error"}
        self._check_counts(len(runs))
        assert "Damaged: 0" in server.manage("fsck", "--team", self.agent.team)
        attempts = Counter(each["attempt"] for found in reports.values() for each in found)
        print("Runs:", len(runs), "Attempts:", attempts, "Answers:", self.statuses)

    def _call(self, method, route, body=None):
        """The answer, if it acknowledges the request."""
        with suppress(OSError, HTTPException):
            status, answer = self.agent.call(method, route, body)
            self.statuses[status] += 1
            return answer if status < 300 else None
        return None

    def _post(self, number):
        draw = random.Random(f"{SEED} {self.agent.team} {number}")
        while not self._stop.wait(draw.uniform(0, 1.5)):
            data = draw.randbytes(1_200_000 if draw.random() < 0.1 else draw.randrange(1, 5000))
            files = {"job.sh": b"sleep 0.3; cp in.bin out.bin", "in.bin": data}
            self._intended.append((plain_seal(files, {"out.bin": data}), files, draw.random() < 0.5))
            seal_id = self._deliver(*self._intended[-1])
            if seal_id and draw.random() < 0.2 and (asked := self._call("POST", f"seals/{seal_id}/reruns")):
                self.asked.add(asked["id"])

    def _deliver(self, document, files, seal_first):
        if seal_first and not self._call("POST", "seals", document):
            return None
        for data in files.values():
            alone = len(data) % 2 == 0 or len(data) > 1 << 20
            request = ("PUT", f"blobs/{digest_of(data)}", data) if alone else ("POST", "blobs/batch", pack_of(data))
            if not self._call(*request):
                return None
            self.blobs[digest_of(data)] = data
        if answer := self._call("POST", "seals", document):
            self.seals[answer["id"]] = document
        return answer and answer["id"]

    def _seal(self):
        """The real client. Its word is the line that names the seal, even if it is killed right after."""
        draw, machine = random.Random(f"{SEED} {self.agent.team}"), self.machine
        command = [self.agent.server.programs / "sealcase", "run", "--", "cp", "in.bin", "out.bin"]
        while not self._stop.wait(draw.uniform(0, 1)):
            (machine.project / "in.bin").write_bytes(draw.randbytes(draw.choice([100, 100, 1_500_000])))
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
            self.client = subprocess.Popen(command, cwd=machine.project, env=machine.variables, text=True, **streams)
            said = self.client.communicate()[1]
            assert self.client.returncode in (0, -9), said
            assert "NOT SEALED" not in said
            self.sealed.update(
                line.split()[2][:12] for line in said.splitlines() if line.startswith("sealcase: sealed")
            )

    def _push_and_check_client(self):
        self.machine.sealcase("push")
        with LocalStore(self._store) as store:
            catalog = Catalog(store)
            seals = [catalog.load(seal_id) for seal_id in catalog.ids()]
            for seal in seals:
                assert unreadable(seal, store)[1] == []
                asked = {"digests": sorted(referenced(seal, store))}
                assert self.agent.call("POST", "blobs/missing", asked)[1] == {"missing": []}
        assert self.sealed
        assert self.sealed <= {seal.id[:12] for seal in seals}
        return {seal.id for seal in seals}

    def _finished_reruns(self, seal_id, hurry):
        def finished():
            found = self.agent.get(f"seals/{seal_id}/reruns")["results"]
            if any(each["scheduled"] for each in found) and all(each["state"] == "done" for each in found):
                return found
            hurry()
            time.sleep(2 if LONG else 0.3)
            return None

        return wait_for(finished, f"the reruns of {seal_id} (see {self.agent.server.folder})", 600)

    def _check_counts(self, runs):
        def counts():
            metrics = self.agent.get(f"teams/{self.agent.team}/metrics")
            rate, misses = metrics["replay_success_rate"], metrics["artifact_hash_miss_rate"]
            return rate["numerator"], rate["denominator"], misses["numerator"], misses["denominator"]

        with suppress(AssertionError):
            wait_for(lambda: counts() == (runs, runs, 0, runs), "the counts", 10)
        assert counts() == (runs, runs, 0, runs)
