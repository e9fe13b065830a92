//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/skep-lake/skep/test/peers"
)

// browsed is a server with one database of many tables, one of which has ten partitions for each table.
type browsed struct {
	*peers.Server
	tables int
}

var subjects = strings.Fields("orders payments clicks riders invoices sessions stock refunds ledger devices")

func browsedName(i int) string { return fmt.Sprintf("%s_%06d", subjects[i%len(subjects)], i) }

func loadBrowsed(t *testing.T, tables int) browsed {
	// Loading is not what is timed, so it need not wait for the disk.
	t.Setenv("PGOPTIONS", "-c synchronous_commit=off")
	b := browsed{peers.StartSkep(t), tables}
	// The tables lie in storage that the server leaves alone, so no directories are made.
	nameNode := httptest.NewServer(nil)
	defer nameNode.Close()
	root := "hdfs://" + nameNode.Listener.Addr().String() + "/warehouse"
	w := dialWire(t, b.ThriftAddr)
	err := w.CreateDatabase(t.Context(), &hms.Database{Name: catalogDB})
	for i := 0; i < tables && err == nil; i++ {
		err = w.CreateTable(t.Context(), externalTable(root, browsedName(i)))
	}
	if err == nil {
		keys := []*hms.FieldSchema{{Name: "region", Type: "string"}, {Name: "day", Type: "string"}}
		err = w.loadPartitioned(t.Context(), externalTable(root, eventsTable, keys...), regionValues, 10*tables)
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b browsed) requests() [][2]string {
	const database, api = "/databases/" + catalogDB, "/api/v1"
	partitions := api + database + "/tables/" + eventsTable + "/partitions"
	lateDay := dayName(10 * b.tables / regions * 3 / 4)
	return [][2]string{
		{"tables, first page", api + database + "/tables"},
		{"tables, deep page", api + database + "/tables?after=sessions_"},
		{"partitions, first page", partitions},
		{"partitions, deep page", partitions + "?after=" + url.QueryEscape("region=r22/day="+lateDay)},
		{"partitions, one day of all regions", partitions + "?filter=" + url.QueryEscape(fmt.Sprintf("day = %q", lateDay))},
		{"partitions, one region of all days", partitions + "?filter=" + url.QueryEscape(`region = "r07"`)},
		{"events", api + "/events"},
		{"search, one table's name", api + "/search?q=" + browsedName(777)},
		{"search, a tenth of the names", api + "/search?q=invoice"},
		{"search, a column of every table", api + "/search?q=column_17"},
		{"search, no match", api + "/search?q=zebra"},
		{"page of a database", database},
		{"page of partitions", strings.TrimPrefix(partitions, api)},
	}
}

// fetch returns the body of an answer of 200.
func fetch(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.300s", response.Status, body)
	}
	return string(body), err
}

func (b browsed) time(t *testing.T, path string) time.Duration {
	start := time.Now()
	body, err := fetch(b.URL + path)
	took := time.Since(start)
	if isEmpty := strings.Contains(body, `"items":[]`); err != nil || isEmpty != strings.Contains(path, "zebra") {
		t.Fatalf("%s: %v, %.300s", path, err, body)
	}
	return took
}

// TestBenchBrowse compares a catalog of 100,000 tables (with -short, 10,000) with one of 1,000.
func TestBenchBrowse(t *testing.T) {
	const rounds = 101
	tables := 100_000
	if testing.Short() {
		tables /= 10
	}
	start := time.Now()
	catalogs := []browsed{loadBrowsed(t, 1000), loadBrowsed(t, tables)}
	for _, b := range catalogs {
		b.time(t, "/api/v1/search?q=orders") // waits for the index
	}
	fmt.Printf("loaded and indexed in %.0f s\n| Request | 1,000 tables | %d tables | Ratio |\n|---|--:|--:|--:|\n", time.Since(start).Seconds(), tables)
	for i, request := range catalogs[0].requests() {
		var times [2][]time.Duration
		for range rounds {
			for c, b := range catalogs {
				times[c] = append(times[c], b.time(t, b.requests()[i][1]))
			}
		}
		median := func(c int) float64 { return slices.Sorted(slices.Values(times[c]))[rounds/2].Seconds() * 1000 }
		fmt.Printf("| %s | %.2f ms | %.2f ms | %.1f |\n", request[0], median(0), median(1), median(1)/median(0))
	}
}
