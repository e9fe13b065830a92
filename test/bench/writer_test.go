//go:build bench

package bench

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/skep-lake/skep/test/peers"
)

var (
	writeLoads  = flag.String("write-loads", "lineitem:1000000,orders:1000000,lineitem:10000000", "what the writers load, each as lineitem:ROWS or orders:LINEITEMS")
	writeRivals = flag.String("write-rivals", "spark,flink", "the engines that the writer is measured beside")
)

const (
	cow = "COPY_ON_WRITE"
	mor = "MERGE_ON_READ"
)

// The steps that each contender takes with a load.
const (
	stepLoad = iota
	stepTenthCOW
	stepTenthMOR
	stepSmallCOW
	stepSmallMOR
)

var stepNames = [...]string{"bulk_insert", "upsert 10%, COW", "upsert 10%, MOR", "1,000 rows + sync, COW", "1,000 rows + sync, MOR"}

const (
	warmUpLineitems = 100_000
	// longWrite is the time from which a write is too long for chance or a cold start to matter, and is not tried twice.
	longWrite = 15 * time.Second
)

// A tableWriter writes a file's rows to the table of a type in one commit, and returns how long that took.
// Only small writes are synced.
type tableWriter interface {
	write(t *testing.T, l writeLoad, tableType, operation, file string, small bool) time.Duration
	dir(l writeLoad, tableType string) string
	peakMemory() int64
}

type writeTimes [len(stepNames)]time.Duration

// measureWriter takes the steps, and checks the tables. Of two small writes to a table the faster counts.
func measureWriter(t *testing.T, w tableWriter, l writeLoad) (times writeTimes) {
	write := func(tableType, operation, file string, small bool) time.Duration {
		debug.FreeOSMemory()
		syscall.Sync() // so that no write waits for another's
		return w.write(t, l, tableType, operation, file, small)
	}
	times[stepLoad] = write(cow, "bulk_insert", l.all, false)
	forkAsMOR(t, w.dir(l, cow), w.dir(l, mor))
	for i, tableType := range []string{cow, mor} {
		times[stepTenthCOW+i] = write(tableType, "upsert", l.tenth, false)
		samples := []time.Duration{write(tableType, "upsert", l.thousands[0], true)}
		if samples[0] < longWrite {
			samples = append(samples, write(tableType, "upsert", l.thousands[1], true))
		}
		times[stepSmallCOW+i] = slices.Min(samples)
		checkRows(t, w.dir(l, tableType), l, l.totals[len(samples)])
		orFail(t, os.RemoveAll(w.dir(l, tableType)))
	}
	return times
}

// forkAsMOR saves a second load. Changing this one property is how Hudi converts a table.
func forkAsMOR(t *testing.T, from, to string) {
	properties := to + "/.hoodie/hoodie.properties"
	err := os.CopyFS(to, os.DirFS(from))
	text, readErr := os.ReadFile(properties)
	if err = errors.Join(err, readErr, os.WriteFile(properties, bytes.Replace(text, []byte(cow), []byte(mor), 1), 0o666),
		os.RemoveAll(to+"/.hoodie/.hoodie.properties.crc")); err != nil {
		t.Fatal(err)
	}
}

// TestBenchWriter measures the writer beside Spark and Flink with Hudi, which have been warmed up on
// fewer rows of the same schema.
func TestBenchWriter(t *testing.T) {
	server := peers.StartSkep(t)
	names := []string{"skep write", "batches", "structs"}
	writers := []tableWriter{&cliWriter{places: newPlaces(t, "cli"), server: server}, newAPIWriter(t, server, false), newAPIWriter(t, server, true)}
	ours := len(writers)
	for rival := range strings.FieldsFuncSeq(*writeRivals, func(r rune) bool { return r == ',' }) {
		names, writers = append(names, rival), append(writers, startRival(t, rival, server))
	}
	warm := map[string]bool{}
	for spec := range strings.SplitSeq(*writeLoads, ",") {
		name, lineitems := parseWriteLoad(t, spec)
		t.Run(spec, func(t *testing.T) {
			if !warm[name] && lineitems > warmUpLineitems && len(writers) > ours {
				warmUp := newWriteLoad(t, name, warmUpLineitems)
				for _, rival := range writers[ours:] {
					measureWriter(t, rival, warmUp)
				}
				warm[name] = true
			}
			l := newWriteLoad(t, name, lineitems)
			times, peaks := make([]writeTimes, len(writers)), make([]int64, len(writers))
			for i, w := range writers {
				times[i] = measureWriter(t, w, l)
				peaks[i] = w.peakMemory()
				t.Log(names[i], times[i])
			}
			printWriteTimes(fmt.Sprintf("%s, %d rows", l.name, l.totals[0].Rows), names, ours, times, peaks)
		})
	}
}

// printWriteTimes sets the first contenders, which are ours, against the fastest of the others.
func printWriteTimes(title string, names []string, ours int, times []writeTimes, peaks []int64) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer out.Flush()
	fmt.Fprintf(out, "%s\t%s\t\n", title, strings.Join(names, "\t"))
	for step, name := range stepNames {
		fmt.Fprint(out, name)
		for i := range times {
			if fmt.Fprintf(out, "\t%s", times[i][step].Round(time.Millisecond)); i < ours && len(times) > ours {
				best := slices.MinFunc(times[ours:], func(a, b writeTimes) int { return int(a[step] - b[step]) })
				fmt.Fprintf(out, " (%.1fx)", best[step].Seconds()/times[i][step].Seconds())
			}
		}
		fmt.Fprintln(out, "\t")
	}
	fmt.Fprint(out, "peak memory so far, MiB")
	for _, peak := range peaks {
		fmt.Fprintf(out, "\t%d", peak>>20)
	}
	fmt.Fprintln(out, "\t")
}
