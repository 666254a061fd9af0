"""Annotations from an H&E slide to another stain, starting from four landmarks that were clicked in both."""

import itk_hdmi as hdmi

start = hdmi.from_landmarks("he_landmarks.csv", "stain_landmarks.csv")
print("The landmarks' residuals:", start.residuals.round(1))
result = hdmi.register("he.png", "stain.png", "bspline", initial=start)
result.save("slides")
hdmi.carry_points(result, "he.geojson", "stain.geojson", to="moving")
