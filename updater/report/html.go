package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

// ContentSecurityPolicy lets the page run its own script and style, and load nothing.
func ContentSecurityPolicy() string {
	return fmt.Sprintf("default-src 'none'; script-src '%s'; style-src '%s'; img-src data:; base-uri 'none'; form-action 'none'", hash(pageJS), hash(pageCSS))
}

// hash covers what a browser sees: it drops the CRs that a Windows checkout adds.
func hash(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// WriteHTML writes one page that needs nothing else. The data travels as JSON
// and the script draws only the rows in view, so a large fleet opens at once.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		Policy string
		Style  template.CSS
		Script template.JS
		Report *Report
	}{ContentSecurityPolicy(), template.CSS(pageCSS), template.JS(pageJS), r})
}
