package hivesync_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/skep-lake/skep/metastore/metastoretest"
	hivesync "github.com/skep-lake/skep/sync"
	"github.com/skep-lake/skep/writer"
)

func orPanic(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// writeTrips makes a Hudi table that no metastore knows.
func writeTrips(ctx context.Context) (dir string) {
	type trip struct {
		ID   int64
		City string
	}
	dir, err := os.MkdirTemp("", "trips")
	orPanic(err)
	w, err := writer.OpenPath(ctx, dir, writer.Options{Key: []string{"id"}, PartitionBy: []string{"city"}})
	orPanic(err)
	orPanic(writer.Write(ctx, w, []trip{{1, "oslo"}, {2, "rome"}}))
	orPanic(w.Close(ctx))
	return dir
}

// Register a table, and check that nothing differs.
func Example() {
	uri, stop := metastoretest.ForExample() // in place of "thrift://127.0.0.1:9083"
	defer stop()
	ctx := context.Background()
	dir := writeTrips(ctx)
	defer os.RemoveAll(dir)

	syncer, err := hivesync.New(hivesync.Options{Metastore: uri, Database: "travel", Table: "trips"}, nil)
	orPanic(err)
	defer syncer.Close()
	table, err := hivesync.OpenTable(ctx, dir, nil)
	orPanic(err)
	done, err := syncer.Sync(ctx, table)
	orPanic(err)
	fmt.Println(done)

	left, err := syncer.Check(ctx, table)
	orPanic(err)
	fmt.Println(len(left.Differences), "differences")
	// Output:
	// missing database: 1, missing table: 1, missing partition: 2
	// 0 differences
}
