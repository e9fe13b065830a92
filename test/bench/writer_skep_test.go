//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/input"
	"github.com/skep-lake/skep/internal/storage/s3/s3test"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/test/peers"
	"github.com/skep-lake/skep/writer"
)

// places names a contender's tables.
type places struct{ root, db string }

func newPlaces(t *testing.T, db string) places { return places{t.TempDir(), db} }

func (places) table(l writeLoad, tableType string) string {
	return l.name + "_" + strings.ToLower(tableType)
}

func (p places) dir(l writeLoad, tableType string) string {
	return filepath.Join(p.root, p.table(l, tableType))
}

type cliWriter struct {
	places
	server *peers.Server
	peak   int64
}

func (w *cliWriter) write(t *testing.T, l writeLoad, tableType, operation, file string, _ bool) time.Duration {
	result := peers.Measure(t, w.server.Command(t, "write", w.db+"."+w.table(l, tableType), file, "--key", l.key, "--partition-by", l.partition,
		"--precombine", l.precombine, "--with", "write.operation="+operation, "--with", "path="+w.dir(l, tableType)))
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	w.peak = max(w.peak, result.PeakMemory)
	return result.Elapsed
}

func (w *cliWriter) peakMemory() int64 { return w.peak }

type orderRow struct {
	ID, Version int64
	Mode        string
	Customer    struct {
		Name    string
		Address struct {
			Street string
			Zip    int64
		}
	}
	Lines []struct {
		Part    int64
		Price   batch.Decimal
		Shipped time.Time
		Note    string
	}
	Tags map[string]string
}

// apiWriter times only the writer's calls. Small writes go through a writer that stays open, as in a stream.
type apiWriter struct {
	places
	client  *metastore.Client
	structs bool
	open    map[string]*writer.Writer
}

func orFail(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newAPIWriter(t *testing.T, server *peers.Server, structs bool) *apiWriter {
	client, err := metastore.Dial(t.Context(), server.URI)
	orFail(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return &apiWriter{newPlaces(t, fmt.Sprint("structs_", structs)), client, structs, map[string]*writer.Writer{}}
}

func (w *apiWriter) peakMemory() int64 { return 0 }

func (w *apiWriter) write(t *testing.T, l writeLoad, tableType, operation, file string, small bool) time.Duration {
	var took time.Duration
	timed := func(do func() error) {
		began := time.Now()
		orFail(t, do())
		took += time.Since(began)
	}
	in, err := input.Open([]string{file}, input.Options{})
	orFail(t, err)
	defer in.Close()
	columns, err := in.Infer(t.Context())
	orFail(t, err)
	name := w.db + "." + w.table(l, tableType)
	out, streaming := w.open[name]
	if !streaming {
		timed(func() (err error) {
			out, err = writer.Open(t.Context(), w.client, name, writer.Options{
				Schema: columns, Key: strings.Split(l.key, ","), PartitionBy: []string{l.partition}, Precombine: l.precombine,
				Operation: writer.Operation(strings.ToUpper(operation)), Path: w.dir(l, tableType), CommitInterval: writer.Never,
			})
			return err
		})
	}
	// All is read first, so that reading does not run beside what is timed.
	var batches []*batch.Batch
	for rows, err := range in.Read(t.Context(), columns) {
		orFail(t, err)
		batches = append(batches, rows.Batch)
	}
	prepare := func(rows *batch.Batch) func() error { return func() error { return out.WriteBatch(t.Context(), rows) } }
	if w.structs && l.key == "id" {
		prepare = asStructs[orderRow](t, out, columns)
	} else if w.structs {
		prepare = asStructs[lineitemRow](t, out, columns)
	}
	commit := func() time.Duration {
		for _, rows := range batches {
			timed(prepare(rows))
		}
		timed(func() error { _, err := out.Commit(t.Context()); return err })
		return took
	}
	first := commit()
	if small && !streaming {
		commit() // a writer's second commit reads the table's keys
		w.open[name] = out
	} else {
		out.Abort()
		delete(w.open, name)
	}
	return first
}

// asStructs returns a function that converts rows, and returns the call that writes them.
func asStructs[T any](t *testing.T, out *writer.Writer, columns schema.Schema) func(*batch.Batch) func() error {
	codec, err := batch.StructsFor[T](columns)
	orFail(t, err)
	var structs []T
	return func(rows *batch.Batch) func() error {
		structs, err = codec.Read(structs[:0], rows)
		orFail(t, err)
		return func() error { return writer.Write(t.Context(), out, structs) }
	}
}

type streamedRow struct {
	ID, TS     int64
	Part, Note string
}

// stream commits 1,000 updates of random rows some times, and returns the median time of a commit.
func stream(t *testing.T, out *writer.Writer, rows int64, commits int) time.Duration {
	var times []time.Duration
	for range commits {
		changes := make([]streamedRow, 1000)
		for i := range changes {
			changes[i] = streamed(rand.Int64N(rows))
		}
		began := time.Now()
		orFail(t, writer.Write(t.Context(), out, changes))
		_, err := out.Commit(t.Context())
		orFail(t, err)
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[commits/2]
}

func streamed(id int64) streamedRow {
	return streamedRow{id, time.Now().UnixMicro(), fmt.Sprint(id % 4), fmt.Sprint("note ", rand.Int64())}
}

func openStream(t *testing.T, client *metastore.Client, name string, rows int64, opts writer.Options) *writer.Writer {
	opts.Key, opts.PartitionBy, opts.Type, opts.CommitInterval = []string{"id"}, []string{"part"}, writer.MergeOnRead, writer.Never
	out, err := writer.Open(t.Context(), client, "streams."+name, opts)
	orFail(t, err)
	t.Cleanup(out.Abort)
	all := make([]streamedRow, rows)
	for id := range rows {
		all[id] = streamed(id)
	}
	orFail(t, writer.Write(t.Context(), out, all))
	stream(t, out, rows, 2)
	return out
}

// TestBenchWriterSmallCommits shows whether a small commit slows down as its table grows, with the table services on.
func TestBenchWriterSmallCommits(t *testing.T) {
	client := newAPIWriter(t, peers.StartSkep(t), true).client
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "1,000 updates of a merge-on-read table, with sync\tmedian")
	small := openStream(t, client, "small", 100_000, writer.Options{})
	fmt.Fprintf(out, "100,000 rows, commits 1 to 50\t%s\n", stream(t, small, 100_000, 50))
	stream(t, small, 100_000, 900)
	fmt.Fprintf(out, "100,000 rows, commits 951 to 1,000\t%s\n", stream(t, small, 100_000, 50))
	fmt.Fprintf(out, "1,000,000 rows, commits 1 to 50\t%s\n", stream(t, openStream(t, client, "large", 1_000_000, writer.Options{}), 1_000_000, 50))

	var requests atomic.Int64
	store := s3test.Start(t).Behind(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		requests.Add(1)
		time.Sleep(20 * time.Millisecond)
		next.ServeHTTP(w, r)
	})
	remote := openStream(t, client, "remote", 10_000, writer.Options{Path: "s3://" + s3test.Bucket + "/remote", Storage: store.Settings()})
	requests.Store(0)
	took := stream(t, remote, 10_000, 1)
	fmt.Fprintf(out, "on S3, at 20 ms a request\t%s, %d requests\n", took, requests.Load())
}
