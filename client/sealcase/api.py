"""The Python API: run, load, rerun and compare."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from sealcase.config import PREFIX, store_folder
from sealcase.errors import SealcaseError, UsageError
from sealcase.format.counts import TestCounts
from sealcase.format.predicate import Artifact, Gap
from sealcase.format.report import Report
from sealcase.format.seal import Seal
from sealcase.repository import SealRepository
from sealcase.rerun.compare.seal_diff import Difference, diff_seals

StrPath = str | os.PathLike[str]


class Run(Struct, frozen=True, kw_only=True):
    """A sealed run. `Client.read` gives its streams and artifacts."""

    id: str
    command: tuple[str, ...]
    claim: str | None
    claim_check: str
    """`supported`, `contradicted`, `unsupported` or `unchecked`."""
    labels: Mapping[str, str]
    exit_code: int | None
    """None unless `outcome` is `exited`."""
    outcome: str
    artifacts: tuple[Artifact, ...]
    gaps: tuple[Gap, ...]
    tests: tuple[TestCounts, ...]
    fields: Mapping[str, Any]
    """All of the seal, as `sealcase show --json` prints it."""

    def __repr__(self) -> str:
        return f"Run({self.id[:12]}, {self.command!r}, exit_code={self.exit_code})"


class NotSealed(SealcaseError):
    """There is no seal. The command may have run all the same, and `process` holds how that went."""

    def __init__(self, process: "subprocess.CompletedProcess[bytes]") -> None:
        said = (process.stderr or b"").decode(errors="replace").rpartition("sealcase: ")[2].strip()
        super().__init__(said or "the run was not sealed; standard error says why")
        self.process = process


class Client:
    """Runs, loads, reruns and compares seals. Threads may share one.

    `home`, `url` and `token` default to SEALCASE_HOME, SEALCASE_URL and SEALCASE_TOKEN.
    `cwd` is where commands run, and the workspace that `"last"` speaks of.
    """

    def __init__(
        self,
        cwd: StrPath | None = None,
        *,
        home: StrPath | None = None,
        url: str | None = None,
        token: str | None = None,
    ) -> None:
        self._cwd = os.path.abspath(cwd or os.getcwd())
        given = {"SEALCASE_HOME": os.path.abspath(home or store_folder()), "SEALCASE_URL": url, "SEALCASE_TOKEN": token}
        self._settings = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}
        self._settings.update((name, value) for name, value in given.items() if value is not None)

    def run(
        self,
        command: Sequence[StrPath],
        *,
        claim: str | None = None,
        labels: Mapping[str, str] | None = None,
        environ: Mapping[str, str] | None = None,
        allow_env: Sequence[str] = (),
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        stdin: bytes | None = None,
        timeout: float | None = None,
        ignore_stdout: bool = False,
        trace: bool = True,
        record: bool = False,
        echo: bool = False,
    ) -> Run:
        """Runs a command and seals it, as `sealcase run` does. A command that fails is sealed like any other.

        `environ` replaces this process's variables. With `echo`, the command's output passes through to ours.
        """
        lists = {"command": command, "allow_env": allow_env, "inputs": inputs, "outputs": outputs}
        for name, value in lists.items():
            if isinstance(value, str | bytes):
                raise UsageError(f"{name} must be a list, not one string.")
        options = [f"--label={key}={value}" for key, value in (labels or {}).items()]
        options += [f"--env={name}" for name in allow_env]
        options += [f"--input={glob}" for glob in inputs]
        options += [f"--output={glob}" for glob in outputs]
        if claim is not None:
            options.append(f"--claim={claim}")
        if timeout is not None:
            options.append(f"--timeout={timeout}")
        switches = {"--ignore-stdout": ignore_stdout, "--no-trace": not trace, "--record": record}
        options += [flag for flag, is_on in switches.items() if is_on]
        if environ is None:
            environ = os.environ
        # Watching a command takes over signals and orphans, which a library must not do to its host.
        with tempfile.TemporaryDirectory(prefix="sealcase-") as folder:
            id_file = Path(folder, "id")
            process = subprocess.run(
                [sys.executable, "-P", "-m", "sealcase", "run", *options, f"--id-file={id_file}", "--", *command],
                cwd=self._cwd,
                env={**environ, **self._settings},
                input=stdin,
                stdin=subprocess.DEVNULL if stdin is None else None,
                capture_output=not echo,
            )
            if not id_file.exists():
                raise NotSealed(process)
            return self.load(id_file.read_text().strip())

    def load(self, seal: str = "last") -> Run:
        """Returns the run that an id, the start of one, or `"last"` names. One that isn't held here is fetched."""
        with self._repository() as repository:
            found = repository.seal(seal)
        predicate = found.predicate
        return Run(
            id=found.id,
            command=predicate.entry_command,
            claim=predicate.claim,
            claim_check=found.claim_check.result,
            labels=predicate.labels,
            exit_code=predicate.receipt.exit_code,
            outcome=predicate.receipt.outcome,
            artifacts=predicate.artifact_seal,
            gaps=predicate.gaps,
            tests=predicate.tests,
            fields=found.as_json(),
        )

    def read(self, run: Run | str, artifact: str | None = None, *, stream: str = "stdout") -> bytes:
        """Returns the bytes of an artifact or, without one, of a stream. Secrets in a stream are masked."""
        with self._repository() as repository:
            seal = _whole_seal(run, repository)
            return b"".join(repository.store.stream(seal.output_digest(artifact, stream)))

    def rerun(
        self,
        run: Run | str,
        *,
        sandbox: bool = True,
        trust: bool = False,
        diagnose: bool = True,
        system: str = "sealed",
    ) -> Report:
        """Reruns in a throwaway copy, as `sealcase rerun` does. Every verdict comes back as a report."""
        with self._repository() as repository:
            seal = _whole_seal(run, repository)
            options = repository.rerun_options(seal, sandbox=sandbox, trust=trust, diagnose=diagnose, system=system)
            return repository.rerun(seal, options)

    def compare(self, first: Run | str, second: Run | str) -> list[Difference]:
        """Returns what differs between two runs, by layer, as `sealcase diff` shows it."""
        with self._repository() as repository:
            return diff_seals(
                _whole_seal(first, repository), _whole_seal(second, repository), repository.store
            ).differences

    def _repository(self) -> SealRepository:
        return SealRepository({"TMPDIR": os.environ.get("TMPDIR", ""), **self._settings}, self._cwd)


def _whole_seal(run: Run | str, repository: SealRepository) -> Seal:
    return repository.seal(run if isinstance(run, str) else run.id, whole=True)
