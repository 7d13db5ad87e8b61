# A GitHub Actions job. Copy it to .github/workflows/ in a repository that has gr-jamdetect as a
# submodule, its IQ under recordings/, and test_site.py under tests/. It needs no GNU Radio.
name: Replay recordings
on: [push, pull_request]
permissions:
  contents: read
jobs:
  replay:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - run: pip install ./gr-jamdetect pytest
      - run: pytest tests/test_site.py
      - run: jamdetect learn recordings/clean -o site.profile
      - run: jamdetect detect recordings/today.sigmf-meta --profile site.profile --expect clean --report report.html
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: report
          path: report.html
