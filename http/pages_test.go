package httpapi_test

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/skep-lake/skep/http/internal/browse"
)

var linkPattern = regexp.MustCompile(`(?:href|src|data-size)="([^"#]+)"`)

func TestEveryLinkedPageKeepsTextAsText(t *testing.T) {
	s := newSite(t)
	s.shows("/", http.StatusOK, "No tables yet", "skep write", s.URI)
	s.addLogs()
	s.addOrders("")

	queue, seen := []string{"/", "/search?q=script", "/search?q=%3Cscript%3Ealert"}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		if seen[path] {
			continue
		}
		seen[path] = true
		body := s.body(path, http.StatusOK)
		if strings.Contains(body, "<script>") || strings.Contains(body, "hunter2") || strings.Contains(body, "ZgotmplZ") {
			t.Errorf("%s shows markup or a secret:\n%s", path, body)
		}
		for _, match := range linkPattern.FindAllStringSubmatch(body, -1) {
			queue = append(queue, html.UnescapeString(match[1])) // a link to elsewhere would not be found
		}
	}
	for _, path := range []string{"/locks", logsPath + "/history", ordersPath + "_rt/preview", "/static/skep.css"} {
		if !seen[path] {
			t.Errorf("no link leads to %s", path)
		}
	}
	s.shows(logsPath, http.StatusOK, "varchar(45)", "decimal(9,3)", html.EscapeString(markup))
	s.shows(logsPath+"/connect", http.StatusOK, "`default`.`web/logs`")
	for suffix, hinted := range map[string]bool{"": true, "_rt": true, "_ro": false} {
		if strings.Contains(s.body(ordersPath+suffix+"/connect", http.StatusOK), "MERGE_ON_READ") != hinted {
			t.Errorf("Flink's query of orders%s should name the table's type: %v", suffix, hinted)
		}
	}
	s.shows(logsPath+"/partitions?filter=hour+%3E", http.StatusBadRequest, `value="hour &gt;"`)
	s.shows(ordersPath+"/preview?asOf=soon", http.StatusBadRequest, "is not a time")
	s.shows("/databases/default/tables/nope", http.StatusNotFound, "nope")
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := newSite(t)
	s.addLogs()
	release := "/api/v1/locks/1/release"
	for _, c := range []struct {
		method, path string
		headers      []string
		status       int
	}{
		{"GET", "/", []string{"Host", "rebound.example:8080"}, 403},
		{"GET", "/metrics", []string{"Host", "rebound.example"}, 403},
		{"GET", "/healthz", []string{"Host", "probe.example"}, 200},
		{"GET", "/", []string{"Host", "Catalog.example"}, 200},
		{"HEAD", "/", []string{"Host", "[::1]:8080"}, 200},
		{"GET", "/api/v1/locks", []string{"Origin", "http://localhost:3000"}, 403},
		{"GET", "/api/v1/locks", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"}, 403},
		{"GET", "/locks", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		{"POST", release, []string{"Origin", "null"}, 403},
		{"POST", "/locks/1/release", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"}, 403},
		{"GET", "/locks/1/release", nil, 405},
	} {
		response := s.do(c.method, c.path, c.headers...)
		if response.Code != c.status {
			t.Errorf("%s %s with %q: status %d, want %d", c.method, c.path, c.headers, response.Code, c.status)
		}
		if policy := response.Header().Get("Content-Security-Policy"); c.path != "/healthz" && !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s has the policy %q", c.path, policy)
		}
	}
	locks := func() int { return len(get[browse.Page[browse.Lock]](s, "/locks").Items) }
	if locks() != 1 {
		t.Fatal("a refused request released the lock")
	}
	if response := s.do(http.MethodPost, "/locks/1/release", "Origin", "http://localhost:8080"); response.Code != http.StatusSeeOther || locks() != 0 {
		t.Errorf("the page's own form gave %d and left %d locks", response.Code, locks())
	}
}
