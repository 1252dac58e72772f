site_name: Starsweep
theme:
  name: readthedocs
  highlightjs: false # It would load scripts from another site.
use_directory_urls: false # So that the built site opens from a folder.
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Overview: index.md
  - Start:
      - install.md
      - tutorial-fit.md
      - tutorial-line-list.md
      - minesweeper.md
  - Fitting:
      - fitting.md
      - inputs.md
      - settings.md
      - surveys.md
      - xp.md
  - Method and accuracy:
      - method.md
      - conventions.md
      - limits.md
      - validation.md
      - xp-accuracy.md
      - speed.md
  - Shipped models:
      - models.md
      - photometry.md
      - tracks.md
      - calibration.md
      - xp-models.md
  - Your own models:
      - building.md
      - line-lists.md
      - training.md
      - shipping.md
  - Reference:
      - commands.md
      - api.md
      - architecture.md
