# The manual as a site. From this folder, with the `docs` extra: mkdocs build -f .mkdocs.yml
site_name: rpartpy
docs_dir: vignettes
site_dir: .site
use_directory_urls: false  # so that the pages open from disk, with no server
exclude_docs: |
  /site/*.py
  /figures/redraw.py
  __pycache__/

strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - getting_started.md
  - Guides:
      - missing_values.md
      - pictures.md
      - ordinal_trees.md
      - ordinal_study.md
      - survival.md
      - forests.md
      - explaining.md
      - screening.md
      - writing_a_method.md
      - gallery.md
      - scikit_learn.md
      - comparing_classifiers.md
  - Reference:
      - reference.md
      - formulas.md
      - data.md
      - saving.md
      - sql.md
      - limits.md
      - coming_from_r.md
      - speed.md
      - datasets.md
  - Project:
      - architecture.md
      - changelog.md

theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from another site. Code is coloured in the build.
  navigation_depth: 3

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
  - toc: { permalink: true, toc_depth: 3 }

extra_css: [site/style.css]
hooks: [vignettes/site/pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [vignettes/site/docstrings.py]
            docstring_style: numpy
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            heading_level: 3
            members: false
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
