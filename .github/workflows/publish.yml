# The site is published twice. Colab opens notebooks only from a branch, so it goes to gh-pages.
# A push made with the workflow's token may not start a Pages build, so it is also deployed.
name: publish

on:
  push:
    branches: [main]
  workflow_dispatch:

concurrency: publish

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      TEACHSAFE_BOOK_URL: ${{ vars.TEACHSAFE_BOOK_URL }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The build gets the in-browser log reader's files with npm, and in CI it fails without them.
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: make book
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html
      - name: Push the built site to gh-pages
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git checkout --orphan gh-pages
          git read-tree --empty
          git --work-tree _build/html add --all
          git commit --quiet --message "Publish $GITHUB_SHA"
          git push --force origin gh-pages

  deploy:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
