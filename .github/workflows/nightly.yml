# No pull request can start this, so no fork's code reaches the self-hosted runner.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      build:
        description: The BUILD to measure, such as 3.5.0 or a wheel's URL
        required: false

permissions: {}

concurrency:
  group: nightly
  cancel-in-progress: false

jobs:
  measure:
    if: github.ref_name == github.event.repository.default_branch || github.event_name == 'schedule'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 180
    permissions:
      contents: write
    outputs:
      site: ${{ steps.site.outputs.artifact_id }}
    env:
      # Through the environment, so that a value is never read as shell code.
      BUILD: ${{ inputs.build || vars.BOOSTWATCH_BUILD || 'xgboost' }}
      SUITE: ${{ vars.BOOSTWATCH_SUITE || 'sizes' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - id: install
        run: python -m pip install -c constraints.txt "nox[uv]"
      - name: Get the history
        id: history
        env:
          TOKEN: ${{ github.token }}
        run: .ci/history get
      - name: Measure, gate, bisect and publish
        run: python -m nox -s nightly -- "$SUITE" --xgboost "$BUILD" --minutes 120 --report summary.md
      - name: Keep the history
        if: always() && steps.history.outcome == 'success'
        env:
          TOKEN: ${{ github.token }}
        run: .ci/history keep
      - name: Write the summary
        if: always() && hashFiles('summary.md') != ''
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - id: site
        if: always() && hashFiles('html/index.html') != ''
        uses: actions/upload-pages-artifact@v5
        with:
          path: html

  pages:
    needs: measure
    if: ${{ !cancelled() && needs.measure.outputs.site }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
