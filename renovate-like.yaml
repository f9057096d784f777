# An example of tfbump's config. Every key is optional, and what is not
# commented out below the first section is the default. `tfbump init` writes a
# shorter one for your repository; docs/configuration.md describes each key.

# --- Where and when: for `run`, `daemon` and `report` -----------------------

platform:
  type: github                # github, gitlab, gitea or local
  url: https://github.com     # the token comes from TFBUMP_TOKEN, never from this file
  # app_id: 123456            # act as a GitHub App, with its key in TFBUMP_APP_KEY

# Put your own here, or name them on the command line.
repositories: ["example-org/*", "!example-org/legacy-*"]
# base_branches: [main, release/1.x]

schedule: "0 6 * * 1-5"       # for the daemon; also "@every 15m"
timezone: Europe/Berlin

# commit:
#   author: "Infra Bot <infra-bot@example.com>"
#   sign_off: true

# --- Policy: a repository may also set these, in a file of this name --------

# The first match wins. These three find their folders by name (prod-eu, stage,
# sandbox and so on) until you give them paths, modules or repositories.
environments:
  - name: prod
    strategy: exact           # 6.13.1
    # paths: ["live/**"]
    # modules: ["production_*"]
    # repositories: ["*/*-prod"]
    # after: staging          # offer only what staging has had...
    # soak: 3d                # ...for this long
  - name: staging
    strategy: "~> x.y"        # ~> 6.13
  - name: dev
    strategy: "~> x.0"        # ~> 6.0

strategy: preserve            # for pins in no environment: keep their operators
majors: step                  # one major at a time; or latest, or never
min_age: 0d                   # how old a release must be, such as 3d
max_open_prs: 10              # in each repository
split: none                   # one pull request per dependency; or per environment, or root

# labels: [dependencies]
# title: "chore(deps){breaking}: update {name} to {to}"
# exclude: ["examples/**"]

# Later rules win.
# rules:
#   - match: {names: ["hashicorp/aws"], environments: [prod]}
#     allowed: "< 7"
#     teams: [platform]
#   - match: {kinds: [provider]}
#     min_age: 3d
#     group: providers
#   - match: {names: ["example-org/*"], kinds: [module]}
#     automerge: true
