"""Checking an exported model on this interpreter's own Paddle: its defaults against optimisation off."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from apitest.backends.export.prediction import Prediction
from apitest.core.dtypes import Array, same_bits
from apitest.core.errors import UsageError
from apitest.core.outcome import Outcome
from apitest.core.reason import retry_of
from apitest.core.result import Fault, Result
from apitest.core.status import FINDINGS, Status
from apitest.engine.job import Job
from apitest.engine.pool import open_pool
from apitest.oracle.account import form_of
from apitest.oracle.verdict import Verdict
from apitest.results.fingerprint import Fingerprint, digest_of
from apitest.results.store import write_store
from apitest.system.messages import say
from apitest.system.writing import replacing
from apitest.workflows.model.predicting import MODE, Judge
from apitest.workflows.model.saved_blame import first_wrong_operator, pass_at_fault
from apitest.workflows.model.saved_inputs import SavedModel
from apitest.workflows.model.tasks import DEFAULT_SECONDS
from apitest.workflows.run_options import RunOptions

# In a run folder: the outputs with optimisation off, against which the next build is checked too.
_PLAIN_OUTPUTS = "unoptimised.npz"
_API = "paddle.inference.create_predictor"


def check_saved(saved: SavedModel, out: Path, base: Path | None, chosen: RunOptions) -> None:
    """Writes a run folder with one result. `base` is that of the build to which this one is compared."""
    started = time.perf_counter()
    job = Job(f"the exported model {saved.file}", _API, "plain", 0, chosen.timeout or DEFAULT_SECONDS)
    # Those workers load no torch.
    settings = replace(chosen, mode="paddle-only").settings()
    with open_pool(settings, replace(chosen.capacity(), workers=1), 1) as pool:
        provenance = pool.describe_build()
        judge = Judge(pool, job, Prediction(saved.file, {}))
        specs = judge.ask("describe", saved.file)
        if isinstance(specs, Verdict) or not specs:
            cause = specs.message if isinstance(specs, Verdict) else "it has no inputs"
            raise UsageError(f"{saved.file} is no exported Paddle model, or is damaged: {cause}")
        inputs = saved.inputs(specs, chosen.seed)
        say(f"inputs: {', '.join(f'{name} {form_of(array)}' for name, array in inputs.items())}")
        judge = replace(judge, defaults=Prediction(saved.file, inputs))
        verdict, outputs = _verdict(judge, _outputs_in(base), chosen.device)
        result = _blamed(judge, verdict, _result(judge, verdict, outputs))
        if not isinstance(plain := judge.plain(), Verdict):
            with replacing(out / _PLAIN_OUTPUTS) as file:
                np.savez(file, *plain)
        result.seconds = time.perf_counter() - started
    with write_store(out) as store:
        store.add([result])
        store.set_provenance(replace(provenance, parts={MODE: True}))


def _outputs_in(folder: Path | None) -> list[Array] | None:
    if folder is None or not (folder / _PLAIN_OUTPUTS).exists():
        return None
    with np.load(folder / _PLAIN_OUTPUTS, allow_pickle=False) as archive:
        return list(archive.values())


def _verdict(judge: Judge, earlier: list[Array] | None, device: str) -> tuple[Verdict, list[Array] | None]:
    """With the outputs of the predictor's defaults. `earlier` is what base gave with optimisation off."""
    if isinstance(plain := judge.plain(), Verdict):
        # Unless base ran it, the model or its inputs may be at fault.
        status = plain.status if earlier or plain.status is Status.OOM else Status.REFERENCE_ERROR
        return replace(plain, status=status).amended(note="with optimisation off"), None
    verdict, outputs = judge.attempt()
    if verdict.status in FINDINGS:
        if judge.attempt()[0].status is not verdict.status:
            return replace(verdict, status=Status.FLAKY).amended(unrepeated=verdict.status), None
        if device == "cpu":
            retried = judge.attempt(uses_onednn=False)[0]
            verdict = verdict.amended(without_onednn=retry_of(verdict.status, retried.status))
        return verdict, outputs
    # A kernel that is wrong with and without optimisation shows only beside the other build.
    if earlier and (between := judge.compare(plain, earlier)).status in FINDINGS:
        note = "the builds differ with optimisation off too, and no reference says which is right"
        return between.amended(note=note), outputs
    return verdict, outputs


def _blamed(judge: Judge, verdict: Verdict, result: Result) -> Result:
    """Only what optimisation causes, which has no note. A hang would take its time limit at each try."""
    if verdict.status not in FINDINGS - {Status.TIMEOUT} or verdict.reason is None or verdict.reason.note:
        return result
    graph_pass, found = pass_at_fault(judge), first_wrong_operator(judge, verdict)
    result = result.amended(reduction=found and replace(found, graph_pass=graph_pass))
    return replace(result, blame=graph_pass or (result.reason.blame if result.reason else None))


def _result(judge: Judge, verdict: Verdict, outputs: list[Array] | None) -> Result:
    result, fingerprint = judge.job.result(MODE, verdict.status, verdict.stage, verdict.reason), Fingerprint()
    fingerprint.add_inputs(judge.defaults.inputs.values())
    if outputs is not None:
        fingerprint.add_outcome(Outcome(list(outputs)), trusts_outputs=verdict.status is not Status.MISMATCH)
    result.inputs, result.outputs, result.sketch = fingerprint.inputs, fingerprint.outputs, fingerprint.sketch
    result.detail, result.error, result.withheld = verdict.detail, verdict.error, fingerprint.withheld
    result.blame, result.confirmed = verdict.reason.blame if verdict.reason else None, verdict.status in FINDINGS
    if outputs is not None and verdict.wrong:
        again = judge.ask("predict", judge.defaults)
        repeats = isinstance(again, list) and all(map(same_bits, again, outputs))
        result.faults = tuple(
            Fault(0, "", title, status.value, error, count, digest_of(outputs[slot]), repeats)
            for slot, title, status, error, count in verdict.wrong
        )
    return result
