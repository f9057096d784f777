- id: tfbump-check
  name: tfbump check
  description: Report Terraform and OpenTofu pins that break the policy
  language: golang
  entry: tfbump check
  # A pin is judged with its whole root, so the changed files only start the hook.
  pass_filenames: false
  files: '(\.(tf|tofu)(\.json)?|\.hcl|\.tfvars|(^|/)(\.(terraform|opentofu)-version|\.tool-versions|\.?mise\.toml|renovate-like\.yaml))$'
