# Include this file in .gitlab-ci.yml, add a pipeline schedule, and set two CI/CD variables:
#   TFBUMP_IMAGE  the image that you built from deploy/Dockerfile
#   TFBUMP_TOKEN  masked: an access token with the api scope and the Developer role.
#                 CI_JOB_TOKEN cannot open merge requests.
tfbump:
  image:
    name: $TFBUMP_IMAGE
    entrypoint: [""]
  needs: []
  resource_group: tfbump
  interruptible: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
    # After a merge, the next step opens at once.
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - tfbump run
  artifacts:
    when: always
    paths: [tfbump-summary.md]
    expire_in: 1 week
