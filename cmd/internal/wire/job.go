package wire

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// Job is the CI job that tfbump runs in.
type Job struct {
	Type, URL  string // of its forge
	Repository string
	Summary    string // the file that takes its summary, if any

	system System
}

// Job returns nil outside GitHub Actions, GitLab CI and Gitea Actions.
func (s System) Job() *Job {
	job := &Job{URL: s.Getenv("GITHUB_SERVER_URL"), Repository: s.Getenv("GITHUB_REPOSITORY"), Summary: s.Getenv("GITHUB_STEP_SUMMARY"), system: s}
	switch {
	case s.Getenv("GITLAB_CI") == "true":
		job.Type, job.URL, job.Repository = "gitlab", s.Getenv("CI_SERVER_URL"), s.Getenv("CI_PROJECT_PATH")
		job.Summary = filepath.Join(s.Getenv("CI_PROJECT_DIR"), "tfbump-summary.md") // GitLab shows only artifacts.
	case s.Getenv("GITEA_ACTIONS") == "true": // It sets GitHub's variables too.
		job.Type = "gitea"
	case s.Getenv("GITHUB_ACTIONS") == "true":
		job.Type = "github"
	default:
		return nil
	}
	job.URL = strings.TrimRight(job.URL, "/")
	return job
}

// checkToken refuses, in the job's own terms, what cannot work.
func (j *Job) checkToken(platform config.Platform, token string) error {
	switch {
	case j == nil || j.Type != platform.Type:
	case j.Type == "gitlab" && (token == "" || token == j.system.Getenv("CI_JOB_TOKEN")):
		return errors.New("CI_JOB_TOKEN cannot open merge requests; create a project or group access token with the api scope and " +
			"the Developer role, and add it as the masked CI/CD variable TFBUMP_TOKEN (a protected variable reaches only protected branches)")
	case j.Type == "github" && token == "":
		return errors.New("no token: a step gets none unless its env passes one; add TFBUMP_TOKEN: ${{ secrets.TFBUMP_TOKEN }} or " +
			"GITHUB_TOKEN: ${{ github.token }}, with write access to contents and pull requests")
	}
	return nil
}

// Advice explains the traps of GitHub's job token that a run has met. The
// fleet is nil if the run could not start.
func (j *Job) Advice(platform config.Platform, fleet *updater.Fleet) (advice []string) {
	if j == nil || j.Type != "github" || platform.Type != "github" || platform.AppID != 0 {
		return nil
	}
	token, _ := j.system.token(j.Type)
	if personal := strings.HasPrefix(token, "ghp_") || strings.HasPrefix(token, "github_pat_"); personal || token == "" || token != j.system.Getenv("GITHUB_TOKEN") {
		return nil
	}
	pushed, refused, others := false, fleet == nil, false
	if fleet != nil {
		for _, result := range fleet.Repositories {
			others = others || !strings.EqualFold(result.Repository, j.Repository)
			for _, update := range result.Updates {
				pushed = pushed || update.Action == updater.Created || update.Action == updater.Refreshed
				refused = refused || update.Action == updater.Failed
			}
		}
	}
	const remedy = " To avoid that, put a GitHub App's token or a personal one in TFBUMP_TOKEN."
	if pushed {
		advice = append(advice, "Pull requests made with the job's GITHUB_TOKEN do not start your workflows by themselves, so their checks will be missing or await approval."+remedy)
	}
	if others {
		advice = append(advice, "The job's GITHUB_TOKEN can write only to "+j.Repository+"."+remedy)
	}
	if refused {
		advice = append(advice, `If GitHub refused the job's GITHUB_TOKEN: the workflow needs "contents: write" and "pull-requests: write" under permissions, `+
			`and Settings > Actions > General must allow GitHub Actions to create pull requests.`)
	}
	return advice
}
