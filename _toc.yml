format: jb-book
root: book/index
parts:
  - caption: "Part I: Small models"
    numbered: 1
    chapters:
      - file: book/01-loss-curves
      - file: book/02-nan
      - file: book/03-rare-nan
      - file: book/04-checkpoints
      - file: book/05-flat-loss
      - file: book/06-overfitting
      - file: book/07-production
      - file: book/08-reproducibility
      - file: book/09-slow-training
      - file: book/10-method
      - file: book/11-casebook
  - caption: "Part II: Real models"
    numbered: 1
    chapters:
      - file: book/12-look-inside
      - file: book/13-spikes
      - file: book/14-wrong-data
      - file: book/15-language-models
      - file: book/16-fine-tuning
      - file: book/17-out-of-memory
      - file: book/18-resumed-or-distributed
  - caption: Finale
    numbered: 1
    chapters:
      - file: book/19-clinic
  - caption: Exercises
    chapters:
      - file: exercises/read_curves/read_curves
      - file: exercises/safe_ops/safe_ops
      - file: exercises/checkpoints/checkpoints
      - file: exercises/ship_it/ship_it
      - file: exercises/sanity_tests/sanity_tests
      - file: exercises/mystery_runs/mystery_runs
      - file: exercises/look_inside/look_inside
      - file: exercises/fine_tune/fine_tune
      - file: exercises/clinic/clinic
  - caption: Reference
    chapters:
      - file: book/triage
      - file: book/your-own-run
      - file: book/errors
      - file: book/api
  - caption: Manual of the tools
    chapters:
      - file: docs/diagnose
      - file: docs/logs
      - file: docs/watch
      - file: docs/find-nonfinite
      - file: docs/examine
      - file: docs/scan
      - file: docs/safe-ops
  - caption: For instructors
    chapters:
      - file: docs/teaching
      - file: docs/grading
      - file: docs/lms
      - file: docs/gradescope
      - file: docs/isolation
      - file: docs/grading-speed
      - file: docs/adding-an-assignment
      - file: docs/publishing
      - file: docs/development
