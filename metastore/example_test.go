package metastore_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/metastore/metastoretest"
)

func orPanic(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Create a partitioned table, and find partitions by a filter.
func Example() {
	uri, stop := metastoretest.ForExample() // in place of "thrift://127.0.0.1:9083"
	defer stop()

	ctx := context.Background()
	client, err := metastore.Dial(ctx, uri)
	orPanic(err)
	defer client.Close()
	marks := &catalog.Table{
		Database: catalog.DefaultDatabase, Name: "marks", Type: catalog.ManagedTable,
		Storage:       &catalog.StorageDescriptor{Columns: []catalog.Column{{Name: "mark", Type: "int"}}},
		PartitionKeys: []catalog.Column{{Name: "year", Type: "int"}},
	}
	orPanic(client.CreateTable(ctx, marks))
	years := []*catalog.Partition{marks.NewPartition([]string{"2026"}, ""), marks.NewPartition([]string{"2027"}, "")}
	orPanic(client.AddPartitions(ctx, marks.TableName(), years, false))

	found, err := client.PartitionsByFilter(ctx, marks.TableName(), "year > 2026")
	orPanic(err)
	for _, partition := range found {
		fmt.Println(partition.Values)
	}
	fmt.Println(errors.Is(client.CreateTable(ctx, marks), catalog.ErrAlreadyExists))
	// Output:
	// [2027]
	// true
}
