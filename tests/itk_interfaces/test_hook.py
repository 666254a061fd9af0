import gc
import os
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import itk
import numpy as np
import psutil
import pytest
from pipelines import estimator, new_metric, parameters, pipeline, ready_metric, regular_step, to_itk
from scenes import error, rigid_heads

import itk_hdmi as hdmi
from itk_hdmi.interfaces.itk_metric import hook
from itk_hdmi.interfaces.sitk_method import optimizers

Slice = itk.Image[itk.F, 2]


class Bowl(hdmi.PythonImageToImageMetricv4):
    """Lowest where the parameters are `target`."""

    def __init__(self):
        self.target, self.levels, self.disturb = np.array([4.0, -3.0]), 0, lambda: None

    def SetTarget(self, target):
        self.target = np.array(target)

    def Initialize(self):
        super().Initialize()
        self.levels += 1

    def GetValueAndDerivative(self):
        self.disturb()
        offset = np.array(self.GetParameters()) - self.target
        return offset @ offset, -2 * offset


@pytest.fixture(scope="module")
def images():
    return [to_itk(image) for image in rigid_heads(2)[:2]]


def shift():
    return itk.TranslationTransform[itk.D, 2].New()


OPTIMIZERS = {
    "regular step": lambda: itk.RegularStepGradientDescentOptimizerv4[itk.D].New(MinimumStepLength=1e-5),
    "lbfgs": lambda: itk.LBFGSOptimizerv4.New(),
    "lbfgsb": lambda: optimizers.LBFGSB(2),
    "lbfgs2": lambda: itk.LBFGS2Optimizerv4Template[itk.D].New(),
    "powell": lambda: itk.PowellOptimizerv4[itk.D].New(StepLength=1.0, StepTolerance=1e-6),
    "amoeba": lambda: itk.AmoebaOptimizerv4.New(),
}


def test_itk_calls_a_metric_written_in_python(images):
    metric, transform = Bowl[Slice, Slice].New(Target=(1.5, 2.0)), shift()
    registration = pipeline(*images, metric, OPTIMIZERS["regular step"](), transform)
    registration.Update()
    np.testing.assert_allclose(parameters(transform), [1.5, 2], atol=1e-3)
    assert metric.levels == 2 and registration.GetMetric().GetCurrentValue() == pytest.approx(0, abs=1e-5)


def test_a_subclass_of_the_typed_class_needs_only_a_value(images):
    class Distance(hdmi.PythonImageToImageMetricv4[Slice, Slice]):
        def GetValue(self):
            return ((np.array(self.GetParameters()) - [2, 1]) ** 2).sum()

    metric, transform = Distance.New(), shift()
    assert estimator(metric)
    pipeline(*images, metric, OPTIMIZERS["powell"](), transform).Update()
    np.testing.assert_allclose(parameters(transform), [2, 1], atol=1e-3)
    with pytest.raises(NotImplementedError, match="Distance must define GetValueAndDerivative"):
        pipeline(*images, metric, OPTIMIZERS["lbfgs"](), transform).Update()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_an_error_reaches_the_caller_as_itself(images, optimizer):
    original, calls = ZeroDivisionError("mine"), []

    def fail():
        calls.append(1)
        if len(calls) == 2:
            raise original

    metric = Bowl[Slice, Slice].New()
    metric.disturb = fail
    with pytest.raises(ZeroDivisionError) as caught:
        pipeline(*images, metric, OPTIMIZERS[optimizer](), shift()).Update()
    assert caught.value is original and len(calls) == 2 and caught.traceback[-1].name == "fail"


def test_ctrl_c_stops_an_endless_run(images):
    optimizer = itk.ExhaustiveOptimizerv4[itk.D].New(StepLength=1e-4)
    optimizer.SetNumberOfSteps([10_000, 10_000])
    registration = pipeline(*images, new_metric(images[0]), optimizer, shift())
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        registration.Update()


@pytest.mark.parametrize(("answer", "message"), [((0, [1, 2, 3]), "must be 2 finite"), ((np.nan, [0, 0]), "NaN")])
def test_a_malformed_answer_is_refused(images, answer, message):
    metric = Bowl[Slice, Slice].New()
    metric.GetValueAndDerivative = lambda: answer
    with pytest.raises((hdmi.InputError, hdmi.RegistrationError), match=message):
        pipeline(*images, metric, OPTIMIZERS["regular step"](), shift()).Update()


def test_the_metric_lives_as_long_as_itk_holds_it(images):
    metric, transform = Bowl[Slice, Slice].New(), shift()
    metric.RemoveAllObservers()
    state = weakref.ref(metric.target)
    registration = pipeline(*images, metric, OPTIMIZERS["lbfgs"](), transform)
    del metric
    gc.collect()
    registration.Update()
    np.testing.assert_allclose(parameters(transform), [4, -3], atol=1e-3)
    assert state() is not None
    del registration
    gc.collect()
    assert state() is None


def test_cycles_of_create_register_drop_do_not_grow(images):
    def cycle():
        metric = new_metric(images[0], NumberOfSamples=500)
        pipeline(*images, metric, regular_step(metric, 2), shift(), shrink=[1]).Update()

    def memory_after(cycles):
        for _ in range(cycles):
            cycle()
        gc.collect()
        return psutil.Process().memory_info().rss

    before, alive = memory_after(30), len(hook._metrics)
    assert memory_after(200) - before < 4e6  # each metric holds 0.2 MB of rasters and samples
    assert len(hook._metrics) == alive


def test_two_threads_agree_with_serial_runs(images):
    def run(seed):
        metric, transform = new_metric(images[0], Seed=seed), itk.Euler2DTransform[itk.D].New()
        pipeline(*images, metric, regular_step(metric), transform).Update()
        assert error(transform, rigid_heads(2)[2]) < 0.3
        return parameters(transform)

    serial = [run(1), run(2)]
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(run, [1, 2])), serial)
    assert (serial[0] != serial[1]).any()


def test_stock_metrics_are_unaffected(images):
    ours = ready_metric(*images, shift())
    stock = itk.MeanSquaresImageToImageMetricv4[Slice, Slice].New(FixedImage=images[0], MovingImage=images[1])
    stock.Initialize()
    expected = np.mean((itk.array_from_image(images[0]).astype(float) - itk.array_from_image(images[1])) ** 2)
    assert stock.GetValue() == pytest.approx(expected) != ours.GetValue()


def test_a_build_that_fails_the_self_check_is_refused(monkeypatch):
    monkeypatch.setattr(hook, "_hooks", {})
    monkeypatch.setattr(hook.callbacks, "take_recorded", lambda: -1)
    with pytest.raises(hdmi.RegistrationError, match=r"cannot call a Python metric.*hdmi\.register"):
        Bowl[Slice, Slice].New()


def test_wrong_ways_to_make_one_are_named():
    with pytest.raises(hdmi.InputError, match=r"itk\.F or itk\.D"):
        Bowl[itk.Image[itk.UC, 2], Slice]
    with pytest.raises(hdmi.InputError, match="image types"):
        Bowl.New()
    with pytest.raises(TypeError, match="New"):
        Bowl[Slice, Slice]()
    with pytest.raises(hdmi.InputError, match="Clone"):
        Bowl[Slice, Slice].New().Clone()


def test_the_interpreter_exits_cleanly_with_a_live_pipeline():
    script = (
        "from pipelines import *; from scenes import rigid_heads\n"
        "images = [to_itk(image) for image in rigid_heads(2)[:2]]; metric = new_metric(images[0])\n"
        "kept = pipeline(*images, metric, regular_step(metric, 3), itk.Euler2DTransform[itk.D].New()); kept.Update()"
    )
    paths = os.pathsep.join([*map(str, Path(__file__).parents[:2]), os.environ.get("PYTHONPATH", "")]).rstrip(
        os.pathsep
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", script], capture_output=True, env=os.environ | {"PYTHONPATH": paths}
    )
    assert (done.returncode, done.stderr) == (0, b"")
