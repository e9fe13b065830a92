//go:build bench

package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/skep-lake/skep/internal/storage/s3/s3test"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/reader"
	"github.com/skep-lake/skep/test/peers"
	"github.com/skep-lake/skep/writer"
)

const storeLatency = 20 * time.Millisecond

var traceRequests = flag.Bool("requests", false, "print each request to the object store")

// slowStore counts requests to a store, and delays them, while something is measured.
type slowStore struct {
	mu       sync.Mutex
	start    time.Time // zero between measurements
	requests int
}

func (s *slowStore) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	s.mu.Lock()
	measuring := !s.start.IsZero()
	if s.requests++; measuring && *traceRequests {
		fmt.Printf("%5d ms  %s %s %s\n", time.Since(s.start).Milliseconds(), r.Method, r.URL.Path, r.URL.Query().Get("prefix"))
	}
	s.mu.Unlock()
	if measuring {
		time.Sleep(storeLatency)
	}
	next.ServeHTTP(w, r)
}

func (s *slowStore) measure(work func()) (requests int, elapsed time.Duration) {
	s.mu.Lock()
	s.start, s.requests = time.Now(), 0
	s.mu.Unlock()
	work()
	s.mu.Lock()
	defer s.mu.Unlock()
	elapsed, s.start = time.Since(s.start), time.Time{}
	return s.requests, elapsed
}

// least measures work five times, so that the table services which run beside some do not count.
func (s *slowStore) least(work func()) (requests int, elapsed time.Duration) {
	counts, times := make([]int, 5), make([]time.Duration, 5)
	for i := range counts {
		counts[i], times[i] = s.measure(work)
	}
	return slices.Min(counts), slices.Min(times)
}

type storedRow struct {
	ID, Part, Value int
}

type tableSize struct{ partitions, rows, commits int }

// storedTable is a table on the slow store.
type storedTable struct {
	tableSize
	t        *testing.T
	server   *peers.Server
	client   *metastore.Client
	name     string
	settings map[string]string
	version  int
}

func (s *storedTable) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *storedTable) commit(w *writer.Writer, count int) {
	s.version++
	rows := make([]storedRow, count)
	for i := range rows {
		rows[i] = storedRow{i, i % s.partitions, s.version}
	}
	s.check(writer.Write(s.t.Context(), w, rows))
	_, err := w.Commit(s.t.Context())
	s.check(err)
}

func (s *storedTable) command(stdin string, args ...string) {
	for name, value := range s.settings {
		args = append(args, "--with="+name+"="+value)
	}
	cmd := s.server.Command(s.t, args...)
	cmd.Stdin = strings.NewReader(stdin)
	s.check(peers.Measure(s.t, cmd).Err)
}

func (s *storedTable) read(where string, want int) {
	table, err := reader.Open(s.t.Context(), s.client, s.name, reader.Options{Storage: s.settings})
	s.check(err)
	for rows, err := range table.Batches(s.t.Context(), reader.Query{Where: where}) {
		s.check(err)
		want -= rows.Len()
	}
	if want != 0 {
		s.t.Errorf("%s lacks %d rows", s.name, want)
	}
}

// report fills the table, and prints what each job takes.
func (s *storedTable) report(out io.Writer, store *slowStore, opts writer.Options) {
	ctx := s.t.Context()
	w, err := writer.Open(ctx, s.client, s.name, opts)
	s.check(err)
	for s.commit(w, s.rows); s.version < s.commits; {
		s.commit(w, 1)
	}
	s.check(w.Close(ctx)) // it waits for table services
	show := func(measure func(func()) (int, time.Duration), job func()) {
		if *traceRequests {
			fmt.Println(s.name)
		}
		requests, elapsed := measure(job)
		fmt.Fprintf(out, "\t%d (%d)", requests, elapsed.Milliseconds())
	}
	fmt.Fprintf(out, "%s, %s index\t%d\t%d\t%d", opts.Type, opts.Index, s.partitions, s.rows, s.commits)
	show(store.least, func() { s.command("id,part,value\n0,0,0\n", "write", s.name) })
	w, err = writer.Open(ctx, s.client, s.name, opts)
	s.check(err)
	s.commit(w, 1)
	show(store.least, func() { s.commit(w, 1) })
	s.check(w.Close(ctx))
	show(store.measure, func() { s.read("part = 3", s.rows/s.partitions) })
	show(store.measure, func() { s.read("", s.rows) })
	fmt.Fprintln(out)
}

// TestBenchStorageRequests shows how the requests of small jobs depend on a table's partitions, rows and history.
func TestBenchStorageRequests(t *testing.T) {
	var store slowStore
	server, settings := peers.Skep(t), peers.MinIO(t).Behind(t, store.serve).Settings()
	client, err := metastore.Dial(t.Context(), server.URI)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintf(out, "Requests (ms), %v added to each\tpartitions\trows\tcommits\tskep write\trunning writer\tpruned read\tfull read\n", storeLatency)
	few := []tableSize{{5, 5, 7}, {500, 500, 7}, {5, 5, 77}}
	for _, kind := range []struct {
		name  string
		opts  writer.Options
		sizes []tableSize
	}{
		{"cow", writer.Options{Type: writer.CopyOnWrite, Index: writer.GlobalIndex}, few},
		{"mor", writer.Options{Type: writer.MergeOnRead, Index: writer.GlobalIndex},
			[]tableSize{{5, 5, 7}, {50, 50, 7}, {500, 500, 7}, {5, 200_000, 7}, {5, 2_000_000, 7}, {5, 5, 307}}},
		{"partition", writer.Options{Type: writer.CopyOnWrite, Index: writer.PartitionIndex}, few},
		{"bucket", writer.Options{Type: writer.MergeOnRead, Index: writer.BucketIndex, Buckets: 1}, few},
	} {
		for _, size := range kind.sizes {
			name, opts := fmt.Sprintf("%s_%d_%d_%d", kind.name, size.partitions, size.rows, size.commits), kind.opts
			opts.Key, opts.PartitionBy, opts.Path, opts.Storage = []string{"id"}, []string{"part"}, "s3://"+s3test.Bucket+"/"+name, settings
			t.Run(name, func(t *testing.T) {
				table := &storedTable{tableSize: size, t: t, server: server, client: client, name: "storage." + name, settings: settings}
				table.report(out, &store, opts)
			})
		}
	}
}
