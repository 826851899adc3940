name: Sync with NVIDIA's releases

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions: {}

concurrency: sync

jobs:
  sync:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: write # to push the branch
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install '.[cross]'
      - run: >
          cudagen sync --library all --target linux-x86_64 --target linux-aarch64 --target windows-x86_64
          --out generated --record .github/cudagen-sync.json > "$RUNNER_TEMP/changes.md"
      # One release may fail while others succeed, so the rest run either way. With nothing new there is no wheel.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && hashFiles('generated/**/*.whl') != '' }}
        with:
          name: wheels
          path: |
            generated/**/*.whl
            generated/*/changes-in-*.md
            ${{ runner.temp }}/changes.md
      # With an unchanged record, as after any early failure, the last step would reset its branch and so close the
      # open pull request.
      - id: record
        if: ${{ !cancelled() }}
        run: |
          if [ -n "$(git status --porcelain .github/cudagen-sync.json)" ]; then echo changed=true >> "$GITHUB_OUTPUT"; fi
      - uses: peter-evans/create-pull-request@v8
        if: ${{ !cancelled() && steps.record.outputs.changed == 'true' }}
        with:
          add-paths: .github/cudagen-sync.json
          branch: cudagen-sync
          title: Record new CUDA releases
          commit-message: Record new CUDA releases
          body-path: ${{ runner.temp }}/changes.md
