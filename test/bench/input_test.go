//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
	"github.com/skep-lake/skep/internal/input"
	"github.com/skep-lake/skep/reader"
	"github.com/skep-lake/skep/test/peers"
	"github.com/skep-lake/skep/writer"
)

var csvRows = flag.Int("csv-rows", 10_000_000, "rows of lineitem to load from CSV")

var csvKey = []string{"l_orderkey", "l_linenumber"}

// csvLoad times ways of loading one CSV file into a new table.
type csvLoad struct {
	t    *testing.T
	data peers.Dataset
	out  *tabwriter.Writer
}

func newCSVLoad(t *testing.T) csvLoad {
	l := csvLoad{t, peers.Lineitem(t, *csvRows), tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	t.Cleanup(func() { l.out.Flush() })
	fmt.Fprintf(l.out, "Load of %d lineitem rows\tseconds\trows/s\tpeak MiB\n", *csvRows)
	return l
}

func (l csvLoad) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// report runs a load into a fresh directory, and counts the rows that are then there.
func (l csvLoad) report(name string, load func(dir string) (elapsed time.Duration, peak int64)) time.Duration {
	dir := filepath.Join(l.t.TempDir(), "lineitem")
	elapsed, peak := load(dir)
	table, err := reader.OpenPath(l.t.Context(), dir, reader.Options{})
	l.check(err)
	rows := 0
	for b, err := range table.Batches(l.t.Context(), reader.Query{Columns: csvKey[:1]}) {
		l.check(err)
		rows += b.Len()
	}
	if l.check(os.RemoveAll(dir)); rows != *csvRows {
		l.t.Errorf("%s loaded %d rows", name, rows)
	}
	fmt.Fprintf(l.out, "%s\t%.1f\t%.0f\t%s\n", name, elapsed.Seconds(), float64(rows)/elapsed.Seconds(), strings.TrimLeft(fmt.Sprint(peak>>20), "0"))
	return elapsed
}

func (l csvLoad) command(operation writer.Operation, note string, flags ...string) time.Duration {
	return l.report(fmt.Sprintf("skep write, %s%s", operation, note), func(dir string) (time.Duration, int64) {
		result := peers.Measure(l.t, peers.SkepCommand(l.t, append([]string{
			"write", dir, l.data.CSV, "--key", strings.Join(csvKey, ","), "--with", "write.operation=" + string(operation),
		}, flags...)...))
		l.check(result.Err)
		return result.Elapsed, result.PeakMemory
	})
}

func (l csvLoad) library(operation writer.Operation, batches []*batch.Batch) time.Duration {
	return l.report(fmt.Sprintf("WriteBatch from memory, %s", operation), func(dir string) (time.Duration, int64) {
		start := time.Now()
		w, err := writer.OpenPath(l.t.Context(), dir, writer.Options{Key: csvKey, Operation: operation, CommitInterval: writer.Never})
		l.check(err)
		for _, b := range batches {
			l.check(w.WriteBatch(l.t.Context(), b))
		}
		l.check(w.Close(l.t.Context()))
		return time.Since(start), 0
	})
}

// skep returns how long the command takes for a bulk insert.
func (l csvLoad) skep() (bulk time.Duration) {
	in, err := input.Open([]string{l.data.Parquet}, input.Options{})
	l.check(err)
	var batches []*batch.Batch
	for rows, err := range in.Read(l.t.Context(), batchtest.Schema(l.t, l.data.Schema)) {
		l.check(err)
		batches = append(batches, rows.Batch)
	}
	for _, operation := range []writer.Operation{writer.Upsert, writer.BulkInsert} {
		library := l.library(operation, batches)
		bulk = l.command(operation, "", "--schema", l.data.Schema)
		fmt.Fprintf(l.out, "  share of the library's rate\t\t%.2f\t\n", library.Seconds()/bulk.Seconds())
		inferred := l.command(operation, ", schema inferred")
		fmt.Fprintf(l.out, "  share of the library's rate\t\t%.2f\t\n", library.Seconds()/inferred.Seconds())
	}
	return bulk
}

// TestBenchCSVAlone is TestBenchCSV without Spark, for tuning.
func TestBenchCSVAlone(t *testing.T) { newCSVLoad(t).skep() }

// TestBenchCSV sets skep write against the batch API, and against Spark's fastest way into Hudi: a
// bulk insert with no sort and no metadata table, on a JVM that has done it once before.
func TestBenchCSV(t *testing.T) {
	l := newCSVLoad(t)
	skep := l.skep()
	spark := peers.StartSpark(t, peers.SparkConfig{Build: peers.Hudi015})
	load := func(csv, dir string) time.Duration {
		return spark.Time(t, fmt.Sprintf(`(spark.read.schema(%q).csv(%q, header=True).write.format("hudi").options(**{
			"hoodie.table.name": "lineitem", "hoodie.datasource.write.recordkey.field": %q,
			"hoodie.datasource.write.keygenerator.class": "org.apache.hudi.keygen.NonpartitionedKeyGenerator",
			"hoodie.datasource.write.operation": "bulk_insert", "hoodie.bulkinsert.sort.mode": "NONE",
			"hoodie.metadata.enable": "false", "hoodie.parquet.compression.codec": "snappy"}).mode("overwrite").save(%q))`,
			l.data.Schema, csv, strings.Join(csvKey, ","), dir))
	}
	load(peers.Lineitem(t, min(*csvRows, 1_000_000)).CSV, t.TempDir())
	theirs := l.report(spark.Name()+", bulk_insert", func(dir string) (time.Duration, int64) {
		return load(l.data.CSV, dir), peers.PeakMemory(spark.PID())
	})
	fmt.Fprintf(l.out, "  skep's rate over Spark's\t\t%.1f\t\n", theirs.Seconds()/skep.Seconds())
}
