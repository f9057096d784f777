# Save as .github/workflows/tfbump.yml, and replace YOUR-ORG with the owner of
# your copy of tfbump's repository.
name: tfbump
on:
  schedule:
    - cron: "17 6 * * 1-5"
  # After a merge, the next step opens at once.
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
  checks: read
  statuses: read
concurrency:
  group: tfbump
jobs:
  update:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: YOUR-ORG/tfbump/deploy/github@main
        with:
          # Without this secret the job's own token is used, whose pull requests start no workflows.
          token: ${{ secrets.TFBUMP_TOKEN }}
