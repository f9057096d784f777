package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func projectFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func TestExampleFile(t *testing.T) {
	example := projectFile(t, FileName)
	if got := parse(t, example).Policy; !reflect.DeepEqual(got, Default().Policy) {
		t.Errorf("its policy is not the default: %+v", got)
	}
	commented := regexp.MustCompile(`(?m)^( *)# ( *(?:- )?[a-z_]+:(?: |$))`)
	if got := parse(t, commented.ReplaceAllString(example, "$1$2")); len(got.Policy.rules) != 3 || got.Policy.Environments[0].After != "staging" {
		t.Errorf("with its comments taken in, it gives %+v", got.Policy)
	}
}

func TestManual(t *testing.T) {
	manual := projectFile(t, "docs/configuration.md")
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		parse(t, block[1])
	}
	for _, place := range places() {
		for key := range place.keys {
			if !regexp.MustCompile("[`.]" + key + "[`.]").MatchString(manual) {
				t.Errorf("it does not describe %s, which goes %s", key, place.where)
			}
		}
	}
}
