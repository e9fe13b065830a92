//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/reader"
	"github.com/skep-lake/skep/test/peers"
	"github.com/skep-lake/skep/writer"
)

// A visit is unlike lineitem in every way that matters: random text keys, many partitions, nulls and lists.
type visit struct {
	ID, Site, URL string
	TS            int64
	At            time.Time
	Referrer      *string
	Tags          []string
	Seconds       float64
}

const sites = 100

func visits(count int, version int64) []visit {
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([]visit, count)
	for i := range rows {
		rows[i] = visit{
			ID: fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), Site: fmt.Sprintf("site%02d", i%sites), TS: version,
			URL: fmt.Sprintf("/articles/%d?page=%d", random.IntN(50_000), random.IntN(9)), At: time.Unix(1_800_000_000+int64(i), 0),
			Tags: []string{"new", "mobile", "paid"}[:random.IntN(4)], Seconds: float64(random.IntN(6000)+int(version)) / 10,
		}
		if i%3 == 0 {
			rows[i].Referrer = &rows[random.IntN(i+1)].URL
		}
	}
	return rows
}

// TestBenchTableFeatures takes a merge-on-read table of so many rows through its life.
func TestBenchTableFeatures(t *testing.T) {
	runSurvey(t, []int{1000, 300_000, 3_000_000}, func(s *survey, size int) {
		table := tableSurvey{survey: s, client: peers.Client(s.t, s.server.URI), rows: size, dir: s.t.TempDir()}
		first, second := table.write()
		table.read(first, second)
		table.files()
		table.maintain()
	})
}

type tableSurvey struct {
	*survey
	client *metastore.Client
	rows   int
	dir    string
}

const visitsTable = "web.visits"

// write returns the instants of the load and of the first upsert.
func (s tableSurvey) write() (first, second string) {
	ctx := s.t.Context()
	commit := func(name string, operation writer.Operation, rows []visit) (result writer.Result) {
		s.once("Go", name, func() error {
			w, err := writer.Open(ctx, s.client, visitsTable, writer.Options{
				Key: []string{"id"}, PartitionBy: []string{"site"}, Type: writer.MergeOnRead, Operation: operation, CommitInterval: writer.Never,
			})
			if err == nil {
				err = writer.Write(ctx, w, rows)
			}
			if err == nil {
				result, err = w.Commit(ctx)
			}
			if err == nil {
				err = w.Close(ctx)
			}
			return err
		})
		return result
	}
	first = commit("upsert all rows into a new table", writer.Upsert, visits(s.rows, 1)).Instant
	second = commit("upsert a tenth", writer.Upsert, visits(s.rows/10, 2)).Instant
	commit("upsert 10 rows", writer.Upsert, visits(10, 3))
	commit("delete a hundredth", writer.Delete, visits(s.rows/100, 4))
	return first, second
}

func (s tableSurvey) read(first, second string) {
	ctx, live := s.t.Context(), s.rows-s.rows/100
	query := func(name string, want int, q reader.Query) {
		s.counted("Go", name, want, func() (rows int, err error) {
			table, err := reader.Open(ctx, s.client, visitsTable, reader.Options{})
			if err != nil {
				return 0, err
			}
			for _, err := range reader.Rows[visit](ctx, table, q) {
				if rows++; err != nil {
					return 0, err
				}
			}
			return rows, nil
		})
	}
	query("read all as structs", live, reader.Query{})
	query("read as of the first commit", s.rows, reader.Query{To: first})
	query("read the second commit", s.rows/10, reader.Query{From: second, To: second})
	query("read one key", 1, reader.Query{Where: fmt.Sprintf("id = '%s'", visits(s.rows/5, 1)[s.rows/5-1].ID)})
	query("read 10 rows", 10, reader.Query{Limit: 10})
	for _, part := range []string{"preview", "size", "files", "timeline", "sync"} {
		s.get("`/"+part+"`", "/api/v1/databases/web/tables/visits/"+part)
	}
}

func (s tableSurvey) files() {
	s.command("`read` one partition as a table", os.DevNull, "read", visitsTable, "--where", "site = 'site42'")
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		file := filepath.Join(s.dir, "visits."+format)
		s.command("`read --format "+format+"`", file, "read", visitsTable, "--format", format)
		s.command("`write` that "+format+" to a new table", os.DevNull, "write", "web.from_"+format, file, "--key", "id", "--partition-by", "site")
	}
}

func (s tableSurvey) maintain() {
	location := filepath.Join(s.server.Warehouse, "web.db", "visits")
	s.command("`timeline`", os.DevNull, "timeline", visitsTable)
	s.command("`sync --check`", os.DevNull, "sync", location, "--as", visitsTable, "--check")
	s.command("`compact`", os.DevNull, "compact", visitsTable)
	s.command("`cluster`, sorted", os.DevNull, "cluster", visitsTable, "--with", "clustering.plan.strategy.sort.columns=url")
	s.command("`write --drop-partition`", os.DevNull, "write", visitsTable, "--drop-partition", "site=site07")
	s.command("`clean`", os.DevNull, "clean", visitsTable, "--with", "clean.retain_commits=1")
}
