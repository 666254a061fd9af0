"""A PET scan onto MR by way of its CT, and a tumour that was drawn on the MR back onto the PET."""

import SimpleITK as sitk

import itk_hdmi as hdmi

ct_to_mr = hdmi.register("mr.nii.gz", "ct.nii.gz")
pet_to_ct = hdmi.register("ct.nii.gz", "pet.nii.gz")
print(f"CT to MR is {ct_to_mr.verdict}. PET to CT is {pet_to_ct.verdict}.")
pet_to_mr = hdmi.chain(ct_to_mr, pet_to_ct)
sitk.WriteImage(pet_to_mr.resample(), "pet_in_mr.nii.gz")
sitk.WriteImage(pet_to_mr.resample_to_moving("tumour.nii.gz"), "tumour_in_pet.nii.gz")
