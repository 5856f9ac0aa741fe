"""Starts each lap in a process of its own, with caps on its time and memory."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..contenders import FASTML, NotEnteredError
from ..workload import Workload
from .lap import Entry, Result

REPOSITORY = Path(__file__).resolve().parents[2]
PEERS_PYTHON = REPOSITORY / ".venv/peers/bin/python"
# The repository goes last on the path, so that an installed fastml is found before its unbuilt sources.
START_LAP = "import sys; sys.path.append(sys.argv[1]); from benchmarks.race.lap import main; main(*sys.argv[2:])"
# These can pin OpenBLAS to an old CPU, which slows the peers and flatters us.
UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class LapFailedError(Exception):
    """The process crashed, raised, or went over a cap."""


@dataclass(frozen=True)
class Launcher:
    peers_python: Path
    max_seconds: float
    max_bytes: int

    def describe(self, contender: str) -> str:
        return self._ask(contender, {"contender": contender})

    def measure(self, workload: Workload, entry: Entry) -> Result:
        return Result(**self._ask(entry.contender, {"workload": workload.name, "entry": asdict(entry)}))

    def serve(self, workload: Workload, contender: str) -> dict[str, Any]:
        return self._ask(contender, {"serve": [workload.name, contender, workload.precisions[0]]})

    def survey(self, contender: str, paths: list[str], sizes: list[str]) -> list[Any]:
        return self._ask(contender, {"survey": [contender, paths, sizes]})

    def _ask(self, contender: str, request: dict[str, Any]) -> Any:
        python = sys.executable if contender == FASTML.name else self.peers_python
        request_json = json.dumps(request | {"max_bytes": self.max_bytes})
        with tempfile.TemporaryDirectory() as folder:
            answer_path = Path(folder, "answer.json")
            self._run([python, "-P", "-c", START_LAP, REPOSITORY, request_json, answer_path], Path(folder, "log"))
            answer = json.loads(answer_path.read_text())
        if "not_entered" in answer:
            raise NotEnteredError(answer["not_entered"])
        return answer["value"]

    def _run(self, command: list[str | Path], log_path: Path) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
        with log_path.open("w") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            status = process.wait(self.max_seconds)
        except subprocess.TimeoutExpired:
            raise LapFailedError(f"over the cap of {self.max_seconds:g} s") from None
        finally:
            # End the lap's whole group, so that no joblib worker runs on into the next lap.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if status != 0:
            last_line = log_path.read_text(errors="replace").strip().rpartition("\n")[2]
            raise LapFailedError(f"exit status {status}: {last_line}")
