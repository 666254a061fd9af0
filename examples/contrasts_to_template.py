"""Three MR contrasts of one person into a template, each with one interpolation, and the template's labels back."""

import SimpleITK as sitk

import itk_hdmi as hdmi

to_template = hdmi.register("template.nii.gz", "t1.nii.gz", "dense")
links = {"t1": to_template}
for name in ("t2", "flair"):
    links[name] = hdmi.chain(to_template, hdmi.register("t1.nii.gz", f"{name}.nii.gz"))
for name, link in links.items():
    sitk.WriteImage(link.resample(), f"{name}_in_template.nii.gz")
    sitk.WriteImage(link.resample_to_moving("template_labels.nii.gz", "labels"), f"labels_in_{name}.nii.gz")
