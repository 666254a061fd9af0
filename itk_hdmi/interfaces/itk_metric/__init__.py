"""The metric for ITK's own registration method."""

from .hdmi_metric import HDMIImageToImageMetricv4
from .python_metric import PythonImageToImageMetricv4

__all__ = ["HDMIImageToImageMetricv4", "PythonImageToImageMetricv4"]
