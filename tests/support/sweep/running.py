"""Runs a library's programs in a few processes. After a crash, another process goes on with the next program."""

import json
import re
import time
import traceback
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module

import numpy as np
from support.isolation import run_isolated
from support.sweep.coverage import is_explained, visits_of
from support.sweep.memory import DeviceMemory, HostMemory
from support.sweep.recording import Library, Recorder
from support.sweep.trials import Trials
from support.toolkits import planned

PROGRAMS = {"cublas": "blas", "cublasLt": "lt", "cufft": "fft", "curand": "rand", "cusolverDn": "solver", "cusparse": "sparse"}  # fmt: skip
WITH_RIGHT_PROGRAMS = ("cusolverDn", "cusparse")  # the others try every combination, and leave it to the library
MOST_CRASHES = 6


@dataclass(frozen=True)
class Sweep:
    toolkit: object
    package: str
    path: tuple  # for PYTHONPATH
    library: str
    seed: int
    only: str = ""  # a pattern for the programs' titles
    seconds: int = 900


@dataclass
class Report:
    findings: list = field(default_factory=list)
    reached: set = field(default_factory=set)  # the functions that have run with the smallest arrays
    tried: set = field(default_factory=set)  # the values of enums, whether or not the library took them
    shown: Counter = field(default_factory=Counter)


def run_program(library, memory, shared, seed, title, program, change=None, may_shift=True, on_stage=lambda _: None):
    recorder, entry = Recorder(library, memory, np.random.default_rng([seed, zlib.crc32(title.encode())]), change), {}
    with recorder.session():
        try:
            program(recorder, shared)
        except (library.error, NotImplementedError) as refusal:
            is_right = library.plan.name in WITH_RIGHT_PROGRAMS and not change and isinstance(refusal, library.error)
            entry = {
                "findings": [f"REFUSED by the library: {refusal}"] * is_right,
                "shown": {"refused by the library": 1},
            }
        except (TypeError, ValueError, OverflowError) as refusal:
            reasons = (getattr(use.role, "because", "") for use in recorder.steps[-1].wrapper.parameters)
            is_made_up = change or any(each and each in str(refusal) for each in (*reasons, "type of the number"))
            entry = {"shown": {"refused as addresses": 1}} if is_made_up else {"findings": [f"REFUSED as addresses: {refusal}"]}  # fmt: skip
        except AssertionError as problem:
            entry = {"findings": [f"WRONG with addresses: {problem}"]}
        else:
            trials = Trials(recorder, change is not None, on_stage)
            trials.run_all(may_shift)
            reached = [step.wrapper.function.name for step in recorder.steps] if trials.shown["smallest"] else []
            entry = {"findings": trials.findings, "shown": trials.shown, "reached": reached}
    tried = [each for step in recorder.steps for each in visits_of(step)]
    return entry | {"tried": tried + getattr(change, "visits", [])}


def work(sweep, share, shares, first, may_shift, log, deadline):
    """The log has each stage as it is begun, and then what its program has shown."""
    np.seterr(all="ignore")
    memory = DeviceMemory(), HostMemory()
    library = Library(import_module(f"{sweep.package}.{sweep.library}"), planned(sweep.toolkit, sweep.library))
    source = import_module(f"support.sweep.{PROGRAMS[sweep.library]}_programs")
    shared = source.shared(library.module)
    programs = [each for each in source.programs(library) if re.search(sweep.only, each[0])]
    with log.open("a", buffering=1) as file:
        for number, (title, *program) in enumerate(programs):
            if number % shares != share or number < first:
                continue

            def note(number=number, title=title, **facts):
                print(json.dumps({"number": number, "title": title, **facts}), file=file)

            if time.time() > deadline:
                note(findings=[f"OUT OF TIME at program {number} of {len(programs)}"])
                return
            note(stage="recording")
            try:
                note(**run_program(library, memory, shared, sweep.seed, title, *program, may_shift=may_shift, on_stage=lambda stage: note(stage=stage)))  # fmt: skip
            except Exception:
                note(findings=[f"ERROR {' '.join(traceback.format_exc(-3).split())[-500:]}"])


def run_share(sweep, share, shares, log, deadline):
    first, crashes = 0, []
    log.touch()
    while len(crashes) < MOST_CRASHES:
        may_shift = sum("(shifted)" in each for each in crashes) < 2
        try:
            run_isolated(work, sweep, share, shares, first, may_shift, log, deadline, path=sweep.path, timeout=sweep.seconds + 60, is_forked=False)  # fmt: skip
            break
        except AssertionError as crash:
            stages = [each for each in map(json.loads, log.read_text().splitlines()) if "stage" in each]
            assert stages and stages[-1]["number"] >= first, crash
            account = " ".join(str(crash).partition("Extension modules")[0].split())[:160]
            crashes.append(f"CRASHED ({stages[-1]['stage']}): {account} | {stages[-1]['title']}")
            first = stages[-1]["number"] + 1
    return crashes


def run_sweep(sweep, folder, shares):
    logs, deadline = [folder / f"{sweep.library}-{share}.log" for share in range(shares)], time.time() + sweep.seconds
    with ThreadPoolExecutor(shares) as pool:
        crashes = list(pool.map(lambda share: run_share(sweep, share, shares, logs[share], deadline), range(shares)))
    report = Report([crash for each in crashes for crash in each])
    for entry in (json.loads(line) for log in logs for line in log.read_text().splitlines()):
        report.findings += [f"{each} | {entry['title']}" for each in entry.get("findings", ())]
        report.reached.update(entry.get("reached", ()))
        report.tried.update(entry.get("tried", ()))
        report.shown.update(entry.get("shown", {}))
    report.shown["findings with a known reason"] = sum(map(is_explained, report.findings))
    report.findings = [each for each in report.findings if not is_explained(each)]
    return report
