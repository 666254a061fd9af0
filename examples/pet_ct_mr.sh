# A PET scan onto MR by way of its CT, and a tumour that was drawn on the MR back onto the PET.
set -e
itk-hdmi register mr.nii.gz ct.nii.gz -o ct-to-mr
itk-hdmi register ct.nii.gz pet.nii.gz -o pet-to-ct
itk-hdmi apply ct-to-mr pet.nii.gz --then pet-to-ct -o pet_in_mr.nii.gz
itk-hdmi apply ct-to-mr tumour.nii.gz --then pet-to-ct --inverse -o tumour_in_pet.nii.gz
