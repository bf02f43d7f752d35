title: When Training Goes Wrong
author: the teachsafe authors
copyright: "2026"

# The source root is the repository, so everything that is not a page must be kept out.
only_build_toc_files: true
exclude_patterns: [".*", "**/.*", _build, solutions, src, tests, benchmarks, graded]

execute:
  execute_notebooks: force
  exclude_patterns: ["exercises/*/*"]
  run_in_temp: true
  timeout: 180
  stderr_output: error

parse:
  myst_enable_extensions: []

# To get "Open in Colab" buttons outside GitHub Actions, name the repository:
# repository:
#   url: https://github.com/OWNER/NAME

html:
  favicon: src/teachsafe/publish/static/favicon.svg

sphinx:
  extra_extensions: [teachsafe.publish.extension]
  recursive_update: true
  config:
    myst_heading_anchors: 3
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_ipywidgets_js: {}  # Or every page would fetch a widget manager from elsewhere.
    html_copy_source: false
    html_context: {default_mode: auto}  # Unset, the theme logs an error on every page.
    html_theme_options:
      logo: {text: "When Training <em>Goes Wrong</em>"}
      navbar_persistent: []  # Without this the phone menu is dead.
      use_download_button: false  # It would serve the bare source.
      pygments_light_style: github-light-high-contrast
      pygments_dark_style: github-dark-high-contrast
