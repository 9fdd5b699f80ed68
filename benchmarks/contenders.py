"""The verifiers that `benchmarks.check` compares. Each lives in a process of its own, which times its own calls."""

import math
import multiprocessing
import os
import resource
import signal
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.cases import Case, Suite
from benchmarks.common import peak_megabytes, timed
from surefoot import Model
from surefoot.claims.noise import noise_box
from surefoot.graph.layers import Affine, Floats, Network, Relu
from tests.networks import save_onnx

Checker = Callable[[Case, float], str]
"""From a case and a limit in seconds to a verdict."""

STRETCH = 10
"""Where processor time is what counts, the limit by the wall clock is this many times longer."""
PATIENCE = 10.0
"""Seconds beyond the limit after which a verifier counts as hung or dead, and is replaced."""


def _surefoot(model: Model) -> Checker:
    return lambda case, limit: model.check(case.point, case.delta, timeout=limit).verdict


def _baseline(model: Model) -> Checker:
    from benchmarks import baseline

    return lambda case, limit: baseline.check(model, case.point, case.delta, limit)


def _marabou(model: Model) -> Checker:
    """The file is parsed once, off the clock. Marabou's limit is in whole seconds."""
    with warnings.catch_warnings(action="ignore"):  # It misses TensorFlow.
        from maraboupy import Marabou

    with tempfile.TemporaryDirectory() as folder:
        network = Marabou.read_onnx(str(save_onnx(Path(folder, "plain.onnx"), _plain(model.classifier.space.network))))
    bad, good = map(int, network.outputVars[0].ravel())
    network.addInequality([good, bad], [1, -1], 0)

    def check(case: Case, limit: float) -> str:
        box = noise_box(model.classifier, case.point, case.delta)
        for variable, lower, upper in zip(network.inputVars[0].ravel(), box.lower, box.upper, strict=True):
            network.setLowerBound(variable, lower)
            network.setUpperBound(variable, upper)
        options = Marabou.createOptions(timeoutInSeconds=math.ceil(limit), verbosity=0)
        answer = network.solve(verbose=False, options=options)[0]
        return {"unsat": "robust", "sat": "not_robust"}.get(answer, "unknown")

    return check


def _plain(network: Network) -> list[tuple[Floats, Floats]]:
    """A chain of layers as one (weights, bias) before each ReLU and one for the outputs."""
    pairs = [(np.eye(network.inputs), np.zeros(network.inputs))]
    for layer in network.layers:
        weights, bias = pairs[-1]
        if isinstance(layer, Relu):
            pairs.append((np.eye(len(bias)), np.zeros(len(bias))))
        else:
            assert isinstance(layer, Affine)
            ((_, matrix),) = layer.terms
            pairs[-1] = (matrix @ weights, matrix @ bias + layer.bias)
    return pairs


CONTENDERS = {"surefoot": _surefoot, "baseline": _baseline, "marabou": _marabou}


def _cpu_limited(call: Callable[[], str], limit: float) -> tuple[str, float]:
    """The verdict and its processor time. At the limit, the timer's signal ends the process.

    While that timer runs, Linux advances `time.process_time` only in ticks, which are longer than most checks.
    """
    signal.setitimer(signal.ITIMER_PROF, limit)
    before, verdict, after = resource.getrusage(resource.RUSAGE_SELF), call(), resource.getrusage(resource.RUSAGE_SELF)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return verdict, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _serve(name: str, suite: Suite, cpu: bool, pipe: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    checker = CONTENDERS[name](Model.load(suite.network, suite.features))
    first = suite.cases[0]
    checker(Case(first.id, first.point, first.delta / 10), PATIENCE)
    pipe.send("ready")
    while True:
        case, limit = pipe.recv()
        call = partial(checker, case, STRETCH * limit if cpu else limit)
        answer = _cpu_limited(call, limit) if cpu else timed(call)
        pipe.send((*answer, peak_megabytes()))


class Contender:
    """`start_up` is the time to start a process, import, read the model and answer a first, easy query."""

    def __init__(self, name: str, suite: Suite, cpu: bool) -> None:
        self.name, self._suite, self._cpu, self.megabytes = name, suite, cpu, 0.0
        _, self.start_up = timed(self._start)

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self.name, self._suite, self._cpu, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self._pipe.recv()

    def run(self, case: Case, limit: float) -> tuple[str, float]:
        """The verdict and its time. A late answer is no answer, and no answer takes the whole limit."""
        try:
            self._pipe.send((case, limit))
            if not self._pipe.poll((STRETCH if self._cpu else 1) * limit + PATIENCE):
                raise TimeoutError
            verdict, seconds, megabytes = self._pipe.recv()
        except (EOFError, OSError):
            self.close()
            self._start()
            return "unknown", limit
        self.megabytes = max(self.megabytes, megabytes)
        return ("unknown", limit) if verdict == "unknown" or seconds > limit else (verdict, seconds)

    def close(self) -> None:
        self._process.kill()  # Marabou catches SIGTERM.
        self._process.join()
