apiVersion: v2
name: tfbump
description: Opens pull requests that update Terraform and OpenTofu pins
type: application
version: 0.1.0
# For backoffLimitPerIndex, which keeps one failed shard from ending the others.
kubeVersion: ">= 1.29.0-0"
