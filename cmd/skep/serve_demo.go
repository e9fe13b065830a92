package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/metastore/server"
	"github.com/skep-lake/skep/writer"
)

var demoTable = catalog.TableName{Database: "demo", Table: "harvests"}

type harvest struct {
	Hive    int32
	Apiary  string
	Honey   string `skep:"honey_kg,DECIMAL(5,2)"`
	Flowers []string
	Weighed time.Time `skep:"weighed_at,TIMESTAMP(3)"`
}

// demoCommits are made up: five hives are weighed, and then one of them again along with a sixth.
func demoCommits() [][]harvest {
	june := time.Date(2026, time.June, 20, 9, 30, 0, 0, time.UTC)
	july := june.AddDate(0, 1, 0)
	return [][]harvest{{
		{1, "orchard", "18.40", []string{"apple", "clover"}, june},
		{2, "orchard", "21.05", []string{"apple"}, june},
		{3, "meadow", "15.75", []string{"clover", "thistle"}, june},
		{4, "meadow", "0.00", []string{}, june},
		{5, "moor", "9.90", []string{"heather"}, june},
	}, {
		{4, "meadow", "12.30", []string{"clover"}, july},
		{6, "moor", "11.25", []string{"heather", "gorse"}, july},
	}}
}

// writeDemo writes the demo table as any client would, unless it is there already. It comes in by a
// loopback port of its own, since the server's certificate need not be one that this machine trusts.
func writeDemo(ctx context.Context, thrift *server.Server, guard *access.Guard) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go thrift.Serve(listener) //nolint:errcheck // it ends with the listener
	uri, token := "thrift://"+listener.Addr().String(), ""
	if guard != nil {
		uri, token = uri+"?user=demo", guard.DemoToken()
	}
	client, err := metastore.DialWithPassword(ctx, uri, token)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.Table(ctx, demoTable); !errors.Is(err, catalog.ErrNotFound) {
		return err
	}
	w, err := writer.Open(ctx, client, demoTable.String(), writer.Options{Key: []string{"hive"}, PartitionBy: []string{"apiary"}, Precombine: "weighed_at"})
	if err != nil {
		return err
	}
	defer w.Abort()
	for _, rows := range demoCommits() {
		if err := writer.Write(ctx, w, rows); err != nil {
			return err
		}
		if _, err := w.Commit(ctx); err != nil {
			return err
		}
	}
	return w.Close(ctx)
}

const demoSteps = `
The Hudi table demo.harvests is ready. Browse it at
  %[3]s/databases/demo/tables/harvests

or try, in another terminal:
  export SKEP_METASTORE=%[2]s
  %[1]s read demo.harvests
  %[1]s describe demo.harvests
  printf 'id,name,age\n1,Ada,20\n2,Bo,22\n' | %[1]s write school.students --key id

Spark 3.5:
  spark-sql --packages org.apache.hudi:hudi-spark3.5-bundle_2.12:0.15.0 \
    --conf spark.hadoop.hive.metastore.uris=%[2]s \
    --conf spark.serializer=org.apache.spark.serializer.KryoSerializer \
    --conf spark.sql.extensions=org.apache.spark.sql.hudi.HoodieSparkSessionExtension \
    --conf spark.sql.catalog.spark_catalog=org.apache.spark.sql.hudi.catalog.HoodieCatalog

Presto or Trino, in etc/catalog/hudi.properties:
  connector.name=hudi
  hive.metastore.uri=%[2]s

`

const securedDemoSteps = `
The Hudi table demo.harvests is ready. Browse it at
  %s/databases/demo/tables/harvests

docs/security.md has the settings that each client needs for this server.

`

func runDemo(ctx context.Context, out io.Writer, thrift *server.Server, guard *access.Guard, at addresses) error {
	if err := writeDemo(ctx, thrift, guard); err != nil && ctx.Err() == nil {
		return fmt.Errorf("write the demo table: %w", err)
	}
	if guard != nil || !strings.HasPrefix(at.thrift, "thrift://") {
		fmt.Fprintf(out, securedDemoSteps, at.http)
	} else {
		fmt.Fprintf(out, demoSteps, os.Args[0], at.thrift, at.http)
	}
	return nil
}
