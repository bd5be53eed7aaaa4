- id: unstall
  name: unstall
  description: Finds the code that keeps a machine-learning program waiting.
  entry: unstall check --force-exclude
  language: python
  types_or: [python, jupyter]
  # Each call reads the whole project, so one call for all the files is the cheapest.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
