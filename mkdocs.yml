site_name: itk-hdmi
site_description: Image registration by the mutual information of whole feature vectors
strict: true
use_directory_urls: false  # so that the built site also opens from its folder
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # or else every page would ask Google for it
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: README.md
  - tutorial.md
  - Recipes: [pairs.md, results.md, series.md, cohorts.md, segmentation.md, troubleshooting.md]
  - With other tools: [itk.md, simpleitk.md, ants-elastix.md, other-tools.md, pytorch.md]
  - Background: [method.md, features.md, measures.md, neighbors.md, benchmarks.md, limits.md]
  - Reference:
      - command-line.md
      - conventions.md
      - files.md
      - Python API:
          - api/index.md
          - api/registering.md
          - api/results.md
          - api/series.md
          - api/scripts.md
          - api/features.md
          - api/measures.md
          - api/estimators.md
          - api/neighbors.md
      - CHANGELOG.md
  - Developing: [extending.md, architecture.md, CONTRIBUTING.md]
