package httpapi

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skep-lake/skep/http/internal/browse"
	"github.com/skep-lake/skep/internal/panics"
)

const (
	apiRoot      = "/api/v1"
	databasePath = "/databases/{database}"
	tablePath    = databasePath + "/tables/{table}"
	releasePath  = "/locks/{lock}/release"
)

// operation is one route of the API. The handler and the OpenAPI document are both made from it.
type operation struct {
	method, path, id, summary string
	query                     []string
	result                    reflect.Type
	serve                     func(http.ResponseWriter, *http.Request, browse.Request) error
}

func newOperation[T any](s *server, id, path string, answer func(context.Context, browse.Request) (T, error), summary string, query ...string) operation {
	return operation{http.MethodGet, apiRoot + path, id, summary, query, reflect.TypeFor[T](),
		func(w http.ResponseWriter, r *http.Request, request browse.Request) error {
			result, err := answer(r.Context(), request)
			if err == nil {
				s.writeJSON(w, http.StatusOK, "application/json", result)
			}
			return err
		}}
}

func (s *server) operations() []operation {
	b := s.browser
	release := newOperation(s, "releaseLock", releasePath, b.Release, "Release a lock, and list those that remain")
	release.method = http.MethodPost
	return []operation{
		newOperation(s, "listDatabases", "/databases", b.Databases, "List databases", "after", "limit"),
		newOperation(s, "getDatabase", databasePath, b.Database, "Describe a database"),
		newOperation(s, "listTables", databasePath+"/tables", b.Tables, "List a database's tables", "after", "limit"),
		newOperation(s, "getTable", tablePath, b.Table, "Describe a table"),
		newOperation(s, "listColumns", tablePath+"/columns", b.Columns, "List a table's columns"),
		newOperation(s, "listPartitions", tablePath+"/partitions", b.Partitions, "List a table's partitions", "filter", "after", "limit"),
		newOperation(s, "listStatistics", tablePath+"/statistics", b.Statistics, "List the column statistics of a table or partition", "partition"),
		newOperation(s, "listRevisions", tablePath+"/history", b.History, "List the changes to a table's definition"),
		newOperation(s, "getSize", tablePath+"/size", b.Size, "Measure a table"),
		newOperation(s, "getHudi", tablePath+"/hudi", b.Hudi, "Describe a Hudi table and its last commit"),
		newOperation(s, "listInstants", tablePath+"/timeline", b.Timeline, "List a Hudi table's instants, newest first", "after", "limit"),
		newOperation(s, "listFiles", tablePath+"/files", b.Files, "List a Hudi table's latest file slices", "after", "limit"),
		newOperation(s, "getSyncStatus", tablePath+"/sync", b.Sync, "Compare a Hudi table with its entry", "limit"),
		newOperation(s, "getPreview", tablePath+"/preview", b.Preview, "Read some rows of a Hudi table", "asOf", "limit"),
		newOperation(s, "search", "/search", b.Search, "Find tables by name, column name or comment", "q", "limit"),
		newOperation(s, "listEvents", "/events", b.Events, "List changes to the catalog, newest first", "after", "limit"),
		newOperation(s, "listLocks", "/locks", b.Locks, "List locks"),
		release,
	}
}

func (s *server) apiHandler(op operation) http.HandlerFunc {
	return s.handler(func(w http.ResponseWriter, r *http.Request, request browse.Request) error {
		// A misspelt filter must not pass for no filter.
		for name := range maps.Keys(r.URL.Query()) {
			if !slices.Contains(op.query, name) {
				return badRequest("This call takes no parameter %q. It takes: %s.", name, strings.Join(op.query, ", "))
			}
		}
		return op.serve(w, r, request)
	})
}

func (s *server) handler(serve func(http.ResponseWriter, *http.Request, browse.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := parseRequest(r)
		if err == nil {
			err = panics.Caught(func() error { return serve(w, r, request) })()
		}
		if err != nil {
			s.fail(w, r, err)
		}
	}
}

func isAPI(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/") || strings.HasPrefix(r.URL.Path, thriftPath)
}

func (s *server) writeJSON(w http.ResponseWriter, status int, contentType string, value any) {
	body, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		s.Logger.Error("cannot encode a reply", "error", err)
		s.writeJSON(w, http.StatusInternalServerError, "application/problem+json", newProblem(http.StatusInternalServerError, "The answer cannot be put in JSON."))
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // the client has gone
}
