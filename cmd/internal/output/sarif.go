package output

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/updater/check/rules"
)

// These are the parts of SARIF 2.1.0 that code scanning reads.
type (
	sarifLog struct {
		Schema  string      `json:"$schema"`
		Version string      `json:"version"`
		Runs    [1]sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name    string      `json:"name"`
				Version string      `json:"version"`
				Rules   []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations [1]struct {
			Successful    bool        `json:"executionSuccessful"`
			Notifications []sarifNote `json:"toolExecutionNotifications,omitempty"`
		} `json:"invocations"`
		Results []sarifResult `json:"results"`
	}
	sarifRule struct {
		ID    rules.ID  `json:"id"`
		Short sarifText `json:"shortDescription"`
		Full  sarifText `json:"fullDescription"`
		Help  sarifText `json:"help"`
	}
	sarifResult struct {
		RuleID    rules.ID `json:"ruleId"`
		RuleIndex int      `json:"ruleIndex"`
		sarifNote
	}
	sarifNote struct {
		Level     string    `json:"level"`
		Message   sarifText `json:"message"`
		Locations [1]struct {
			Physical struct {
				Artifact struct {
					URI string `json:"uri"`
				} `json:"artifactLocation"`
				Region struct {
					StartLine int `json:"startLine"`
				} `json:"region"`
			} `json:"physicalLocation"`
		} `json:"locations"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

func newSarifNote(file string, line int, message string) sarifNote {
	// In a message, brackets would make a link.
	note := sarifNote{Level: "error", Message: sarifText{strings.NewReplacer("[", `\[`, "]", `\]`).Replace(plain(message))}}
	at := &note.Locations[0].Physical
	at.Artifact.URI, at.Region.StartLine = (&url.URL{Path: file}).String(), line
	return note
}

func (c Checked) sarif() sarifLog {
	run, all := sarifRun{Results: []sarifResult{}}, rules.All()
	driver, invocation := &run.Tool.Driver, &run.Invocations[0]
	driver.Name, driver.Version, invocation.Successful = "tfbump", c.Version, len(c.Errors) == 0
	for _, rule := range all {
		help := "Each result names its fix. To turn the rule off, list " + string(rule.ID) + " under disabled_checks."
		driver.Rules = append(driver.Rules, sarifRule{rule.ID, sarifText{rule.Description}, sarifText{rule.Description + "."}, sarifText{help}})
	}
	for _, f := range c.Findings {
		index := slices.IndexFunc(all, func(rule rules.Rule) bool { return rule.ID == f.Rule })
		run.Results = append(run.Results, sarifResult{f.Rule, index, newSarifNote(f.File, f.Line, f.Message+". Fix: "+f.Fix+".")})
	}
	for _, note := range c.Errors {
		invocation.Notifications = append(invocation.Notifications, newSarifNote(note.File, note.Line, note.Message))
	}
	return sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", [1]sarifRun{run}}
}
