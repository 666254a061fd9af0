# Three MR contrasts of one person into a template, each with one interpolation, and the template's labels back.
set -e
itk-hdmi register template.nii.gz t1.nii.gz --transform dense -o t1
itk-hdmi apply t1 t1.nii.gz -o t1_in_template.nii.gz
itk-hdmi apply t1 template_labels.nii.gz --inverse --interpolation labels -o labels_in_t1.nii.gz
for name in t2 flair; do
    itk-hdmi register t1.nii.gz $name.nii.gz -o $name
    itk-hdmi apply t1 $name.nii.gz --then $name -o ${name}_in_template.nii.gz
    itk-hdmi apply t1 template_labels.nii.gz --then $name --inverse --interpolation labels -o labels_in_$name.nii.gz
done
