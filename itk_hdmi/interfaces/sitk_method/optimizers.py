"""ITK's optimisers, from the arguments of SimpleITK's `SetOptimizerAs...` methods, whose names and defaults these have.

Each function also gets the number of parameters, as `count`.
"""

import sys
from collections.abc import Sequence
from typing import Any

import itk
import numpy as np
import SimpleITK as sitk

from ...geometry.itk_classes import itk_class
from ...geometry.with_itk import itk_array

_NEVER, _ONCE = sitk.ImageRegistrationMethod.Never, sitk.ImageRegistrationMethod.Once


def _configured(name: str, **settings: Any) -> Any:
    optimizer = itk_class(name, "D").New()
    for setting, value in settings.items():
        getattr(optimizer, f"Set{setting}")(value)
    return optimizer


def _stepping(learning_rate: float, iterations: int, estimate: int, longest_step: float) -> dict[str, Any]:
    return {
        "LearningRate": learning_rate,
        "NumberOfIterations": iterations,
        "DoEstimateLearningRateOnce": estimate == _ONCE,
        "DoEstimateLearningRateAtEachIteration": estimate == sitk.ImageRegistrationMethod.EachIteration,
        "MaximumStepSizeInPhysicalUnits": longest_step,
    }


def GradientDescent(
    count: int,
    learningRate: float,
    numberOfIterations: int,
    convergenceMinimumValue: float = 1e-6,
    convergenceWindowSize: int = 10,
    estimateLearningRate: int = _ONCE,
    maximumStepSizeInPhysicalUnits: float = 0.0,
) -> Any:
    return _configured(
        "GradientDescentOptimizerv4Template",
        MinimumConvergenceValue=convergenceMinimumValue,
        ConvergenceWindowSize=convergenceWindowSize,
        **_stepping(learningRate, numberOfIterations, estimateLearningRate, maximumStepSizeInPhysicalUnits),
    )


def RegularStepGradientDescent(
    count: int,
    learningRate: float,
    minStep: float,
    numberOfIterations: int,
    relaxationFactor: float = 0.5,
    gradientMagnitudeTolerance: float = 1e-4,
    estimateLearningRate: int = _NEVER,
    maximumStepSizeInPhysicalUnits: float = 0.0,
) -> Any:
    return _configured(
        "RegularStepGradientDescentOptimizerv4",
        MinimumStepLength=minStep,
        RelaxationFactor=relaxationFactor,
        GradientMagnitudeTolerance=gradientMagnitudeTolerance,
        **_stepping(learningRate, numberOfIterations, estimateLearningRate, maximumStepSizeInPhysicalUnits),
    )


def _line_search(template: str) -> Any:
    def create(
        count: int,
        learningRate: float,
        numberOfIterations: int,
        convergenceMinimumValue: float = 1e-6,
        convergenceWindowSize: int = 10,
        lineSearchLowerLimit: float = 0.0,
        lineSearchUpperLimit: float = 5.0,
        lineSearchEpsilon: float = 0.01,
        lineSearchMaximumIterations: int = 20,
        estimateLearningRate: int = _ONCE,
        maximumStepSizeInPhysicalUnits: float = 0.0,
    ) -> Any:
        return _configured(
            template,
            MinimumConvergenceValue=convergenceMinimumValue,
            ConvergenceWindowSize=convergenceWindowSize,
            LowerLimit=lineSearchLowerLimit,
            UpperLimit=lineSearchUpperLimit,
            Epsilon=lineSearchEpsilon,
            MaximumLineSearchIterations=lineSearchMaximumIterations,
            **_stepping(learningRate, numberOfIterations, estimateLearningRate, maximumStepSizeInPhysicalUnits),
        )

    return create


GradientDescentLineSearch = _line_search("GradientDescentLineSearchOptimizerv4Template")
ConjugateGradientLineSearch = _line_search("ConjugateGradientLineSearchOptimizerv4Template")


def LBFGSB(
    count: int,
    gradientConvergenceTolerance: float = 1e-5,
    numberOfIterations: int = 500,
    maximumNumberOfCorrections: int = 5,
    maximumNumberOfFunctionEvaluations: int = 2000,
    costFunctionConvergenceFactor: float = 1e7,
    lowerBound: float = sys.float_info.min,
    upperBound: float = sys.float_info.max,
    trace: bool = False,
) -> Any:
    bounded = itk.Array[itk.SL](count)
    bounded.Fill([[0, 3], [1, 2]][lowerBound != sys.float_info.min][upperBound != sys.float_info.max])
    return _configured(
        "LBFGSBOptimizerv4",
        GradientConvergenceTolerance=gradientConvergenceTolerance,
        NumberOfIterations=numberOfIterations,
        MaximumNumberOfCorrections=maximumNumberOfCorrections,
        MaximumNumberOfFunctionEvaluations=maximumNumberOfFunctionEvaluations,
        CostFunctionConvergenceFactor=costFunctionConvergenceFactor,
        BoundSelection=bounded,
        LowerBound=itk_array(np.full(count, lowerBound)),
        UpperBound=itk_array(np.full(count, upperBound)),
        Trace=trace,
    )


def LBFGS2(
    count: int,
    solutionAccuracy: float = 1e-5,
    numberOfIterations: int = 0,
    hessianApproximateAccuracy: int = 6,
    deltaConvergenceDistance: int = 0,
    deltaConvergenceTolerance: float = 1e-5,
    lineSearchMaximumEvaluations: int = 40,
    lineSearchMinimumStep: float = 1e-20,
    lineSearchMaximumStep: float = 1e20,
    lineSearchAccuracy: float = 1e-4,
) -> Any:
    return _configured(
        "LBFGS2Optimizerv4Template",
        SolutionAccuracy=solutionAccuracy,
        MaximumIterations=numberOfIterations,
        HessianApproximationAccuracy=hessianApproximateAccuracy,
        DeltaConvergenceDistance=deltaConvergenceDistance,
        DeltaConvergenceTolerance=deltaConvergenceTolerance,
        MaximumLineSearchEvaluations=lineSearchMaximumEvaluations,
        MinimumLineSearchStep=lineSearchMinimumStep,
        MaximumLineSearchStep=lineSearchMaximumStep,
        LineSearchAccuracy=lineSearchAccuracy,
    )


def Exhaustive(count: int, numberOfSteps: Sequence[int], stepLength: float = 1.0) -> Any:
    return _configured("ExhaustiveOptimizerv4", NumberOfSteps=list(numberOfSteps), StepLength=stepLength)


def Amoeba(
    count: int,
    simplexDelta: float,
    numberOfIterations: int,
    parametersConvergenceTolerance: float = 1e-8,
    functionConvergenceTolerance: float = 1e-4,
    withRestarts: bool = False,
) -> Any:
    return _configured(
        "AmoebaOptimizerv4",
        InitialSimplexDelta=itk_array(np.full(count, simplexDelta)),
        NumberOfIterations=numberOfIterations,
        ParametersConvergenceTolerance=parametersConvergenceTolerance,
        FunctionConvergenceTolerance=functionConvergenceTolerance,
        OptimizeWithRestarts=withRestarts,
    )


def Powell(
    count: int,
    numberOfIterations: int = 100,
    maximumLineIterations: int = 100,
    stepLength: float = 1.0,
    stepTolerance: float = 1e-6,
    valueTolerance: float = 1e-6,
) -> Any:
    return _configured(
        "PowellOptimizerv4",
        MaximumIteration=numberOfIterations,
        MaximumLineIteration=maximumLineIterations,
        StepLength=stepLength,
        StepTolerance=stepTolerance,
        ValueTolerance=valueTolerance,
    )


def OnePlusOneEvolutionary(
    count: int,
    numberOfIterations: int = 100,
    epsilon: float = 1.5e-4,
    initialRadius: float = 1.01,
    growthFactor: float = -1.0,
    shrinkFactor: float = -1.0,
    seed: int = sitk.sitkWallClock,
) -> Any:
    generator = itk_class("NormalVariateGenerator").New()
    generator.Initialize(int(np.random.default_rng().integers(2**31)) if seed == sitk.sitkWallClock else seed)
    optimizer = _configured(
        "OnePlusOneEvolutionaryOptimizerv4",
        MaximumIteration=numberOfIterations,
        Epsilon=epsilon,
        NormalVariateGenerator=generator,
    )
    optimizer.Initialize(initialRadius, growthFactor, shrinkFactor)
    return optimizer
