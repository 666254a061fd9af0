"""The demo's pair, and `phantom`, which generates it. Installed as itk_hdmi.data."""
