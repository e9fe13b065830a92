package store

import (
	"strings"
	"testing"
)

func TestErrorsAboutTheURLHideThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"host=db password = sesame sslmode=x":           "sslmode is invalid",
		"host=db password=open sesame":                  "keyword/value",
		"jdbc:postgresql://db/d?user=u&password=sesame": "must begin with postgres://",
		"postgres://u:open@sesame@db/d":                 "%40",
		"postgres://u:1/sesame@db/d":                    "%2F",
	} {
		if _, err := parseURL(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
	for _, url := range []string{"postgresql://u:open%40ses%2Fame@db/d%40e", "host=db dbname=d@e password=a://b"} {
		if config, err := parseURL(url); err != nil || config.ConnConfig.Database != "d@e" {
			t.Errorf("%s: %v", url, err)
		}
	}
}
