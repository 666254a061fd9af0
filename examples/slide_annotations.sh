# Annotations from an H&E slide to another stain, starting from four landmarks that were clicked in both.
set -e
itk-hdmi register he.png stain.png --transform bspline --landmarks he_landmarks.csv stain_landmarks.csv -o slides
itk-hdmi points slides he.geojson --to moving -o stain.geojson
