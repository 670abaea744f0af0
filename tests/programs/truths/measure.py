"""Times the programs of cases.json with no profiler, and records them, in turns.

It runs in the folder that `cargo xtask truths --pack` fills. It writes every time to times.csv, and
each recording to CASE.RECORDER.ROUND.nvtx or, for Nsight Systems, .nsys-rep or .qdstrm.

Starting CUDA takes longer than a loop, so a batch of processes starts together. Each then sleeps until
its turn, which it takes alone and on one CPU.
"""

import argparse
import csv
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNPROFILED = "none"
# Each has a context on the GPU.
PROCESSES_IN_A_BATCH = 30
PATIENCE_SECONDS = 90


@dataclass
class Case:
    """An entry of cases.json. The README beside it describes the fields."""

    name: str
    program: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    also: list[str] = field(default_factory=list)
    fixes: list[dict[str, str]] = field(default_factory=list)
    about: str = ""
    framework: str = ""
    is_one_off: bool = False
    process_per_form: bool = False
    starts_threads: bool = False

    def forms(self) -> list[str]:
        return list(dict.fromkeys(["flawed", *(fix["form"] for fix in self.fixes)]))

    def command(self, form: str) -> list[str]:
        name, *arguments = self.program or ["loops", self.name]
        return [*([sys.executable] if name.endswith(".py") else []), f"./{name.format(form=form)}", *arguments]


class Failed(Exception):
    """A program ended, or did not answer."""


class Process:
    """A program that waits for its turns. `turns.h` describes the exchange."""

    def __init__(self, command: list[str], log: Path) -> None:
        with log.open("a") as errors:
            pipe = subprocess.PIPE
            self.child = subprocess.Popen(
                command, cwd=HERE, stdin=pipe, stdout=pipe, stderr=errors, bufsize=0, start_new_session=True
            )
        self.log = log
        self.pid = 0

    def read(self, is_greeting: bool) -> list[str]:
        """The words of the program's next line. A profiler's own lines are skipped."""
        assert self.child.stdout
        while select.select([self.child.stdout], [], [], PATIENCE_SECONDS)[0]:
            line = self.child.stdout.readline().decode()
            if not line:
                break
            words = line.split()
            if len(words) == 2 and (words[0] == "ready" if is_greeting else words[0].isdigit()):
                return words
        raise Failed(f"no answer; see {self.log}")

    def wait_until_ready(self) -> None:
        self.pid = int(self.read(is_greeting=True)[1])

    def take_turn(self, form: str, cpus: set[int]) -> list[str]:
        """Pins the main thread, and returns the step and the whole loop."""
        assert self.child.stdin
        if not self.pid:
            raise Failed(f"it did not start; see {self.log}")
        try:
            os.sched_setaffinity(self.pid, cpus)
            self.child.stdin.write(f"{form}\n".encode())
        except OSError as error:
            raise Failed(f"{error}; see {self.log}") from error
        return self.read(is_greeting=False)

    def dismiss(self) -> None:
        assert self.child.stdin
        if self.pid and self.child.poll() is None and Path(f"/proc/{self.pid}").exists():
            os.sched_setaffinity(self.pid, os.sched_getaffinity(0))
        self.child.stdin.close()

    def wait_until_gone(self) -> None:
        try:
            self.child.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self.child.pid, signal.SIGKILL)


def recorder_command(recorder: str, case: Case, stem: Path) -> list[str]:
    """What goes before the program's own command."""
    if recorder.startswith("nsys"):
        graphs = "graph" if recorder == "nsys_whole" else "node"
        options = ["--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none", f"--cuda-graph-trace={graphs}"]
        return ["nsys", "profile", *options, f"--output={stem}.nsys-rep"]
    tool = "./cargo-nvtx-release" if recorder == "format1" else "./cargo-nvtx"
    options = [*case.options, *(["--graphs", "whole"] if recorder == "whole" else [])]
    return [tool, "exec", *options, f"--save={stem}.nvtx", f"--output={os.devnull}", "--"]


@dataclass
class Turn:
    """One run of one loop."""

    case: Case
    round: int
    recorder: str
    form: str
    process: Process


def start(case: Case, round: int, recorders: list[str], results: Path) -> list[Turn]:
    """Starts a case's processes. Unprofiled turns come before, between and after the recorded ones."""

    def turn(recorder: str, form: str, process: Process | None = None) -> Turn:
        stem = results / f"{case.name}.{recorder}.{round}"
        prefix = [] if recorder == UNPROFILED else recorder_command(recorder, case, stem)
        process = process or Process(prefix + case.command(form), Path(f"{stem}.log"))
        return Turn(case, round, recorder, form, process)

    if case.process_per_form:
        return [*(turn(UNPROFILED, form) for form in case.forms()), *(turn(each, "flawed") for each in recorders)]
    shared = turn(UNPROFILED, "flawed").process
    every_form = [turn(UNPROFILED, form, shared) for form in case.forms()]
    turns = every_form[::-1]
    for recorder in recorders:
        turns += [turn(recorder, "flawed"), every_form[0]]
    return turns + every_form[1:]


def batches(cases: list[Case], arguments: argparse.Namespace) -> Iterator[list[Turn]]:
    """Starts each batch when it is asked for."""
    deadline = time.monotonic() + arguments.seconds
    turns: list[Turn] = []
    for round in range(arguments.first_round, arguments.first_round + arguments.rounds):
        for case in cases:
            if time.monotonic() < deadline:
                recorders = [each for each in ["ours", *case.also] if each in arguments.recorders]
                turns += start(case, round, recorders, arguments.results)
            if len({turn.process for turn in turns}) >= PROCESSES_IN_A_BATCH:
                yield turns
                turns = []
    yield turns


def run(turns: list[Turn], cpu: int, times: Path) -> int:
    """Takes a batch's turns, and returns how many failed."""
    began, failures = time.monotonic(), 0
    processes = list(dict.fromkeys(turn.process for turn in turns))
    for process in processes:
        try:
            process.wait_until_ready()
        except Failed as error:
            print(error)
    ready = time.monotonic()
    with times.open("a") as file:
        for turn in turns:
            # A thread inherits its CPUs from the one that starts it.
            cpus = {cpu, cpu - 1, cpu - 2} if turn.case.starts_threads else {cpu}
            try:
                measured = turn.process.take_turn(turn.form, cpus)
            except Failed as error:
                print(f"{turn.case.name} {turn.form}: {error}")
                failures += 1
                continue
            row = [turn.case.name, turn.round, turn.recorder, turn.form, *measured]
            csv.writer(file, lineterminator="\n").writerow(row)
    done = time.monotonic()
    # Our recorder measures its costs once its program has ended, and needs a quiet GPU for that.
    ours = [turn.process for turn in turns if turn.recorder in ("ours", "whole")]
    for group in [[process for process in processes if process not in ours], *([process] for process in ours)]:
        for process in group:
            process.dismiss()
        for process in group:
            process.wait_until_gone()
    phases = f"{ready - began:.1f} s to start, {done - ready:.1f} s of turns, {time.monotonic() - done:.1f} s to end"
    print(f"{len(processes)} processes: {phases}", flush=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=lambda path: Path(path).resolve(), help="the folder to write to")
    parser.add_argument("names", nargs="*", help="cases or frameworks, or `own` for the rest; all by default")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--first-round", type=int, default=0, help="to add rounds to a folder")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start nothing after this long")
    parser.add_argument("--cpu", type=int, default=max(os.sched_getaffinity(0)), help="where the loops run")
    every_recorder = "ours,whole,format1,nsys,nsys_whole"
    parser.add_argument("--recorders", type=lambda text: text.split(","), default=every_recorder)
    arguments = parser.parse_args()

    cases = [Case(**entry) for entry in json.loads((HERE / "cases.json").read_text())]
    if unknown := set(arguments.names) - {name for case in cases for name in (case.name, case.framework or "own")}:
        parser.error(f"cases.json has no {', '.join(sorted(unknown))}")
    cases = [case for case in cases if not arguments.names or {case.name, case.framework or "own"} & {*arguments.names}]
    for case in [case for case in cases if not (HERE / (case.program or ["loops"])[0].format(form="fixed")).exists()]:
        print(f"skipped {case.name}: its program was not packed")
        cases.remove(case)
    for prefix, tool in [("nsys", "nsys"), ("format1", str(HERE / "cargo-nvtx-release"))]:
        if not shutil.which(tool):
            print(f"skipped the {prefix} recordings: there is no {tool}")
            arguments.recorders = [each for each in arguments.recorders if not each.startswith(prefix)]

    arguments.results.mkdir(parents=True, exist_ok=True)
    times = arguments.results / "times.csv"
    if not times.exists():
        times.write_text("case,round,recorder,form,step_ns,loop_ns\n")
    if failures := sum(run(turns, arguments.cpu, times) for turns in batches(cases, arguments) if turns):
        sys.exit(f"{failures} turns failed")


if __name__ == "__main__":
    main()
