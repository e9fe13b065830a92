//go:build bench

package bench

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/skep-lake/skep/test/peers"
)

func startRival(t *testing.T, name string, server *peers.Server) tableWriter {
	if name == "flink" {
		return flinkWriter{newPlaces(t, name), peers.StartFlink(t)}
	} else if name != "spark" {
		t.Fatalf("-write-rivals: %q is neither spark nor flink", name)
	}
	return sparkWriter{newPlaces(t, name), server.URI, peers.StartSpark(t, peers.SparkConfig{
		Build: peers.Hudi015, Metastore: server.URI, Conf: map[string]string{"spark.hadoop.parquet.avro.write-old-list-structure": "false"},
	})}
}

// sparkWriter has Hudi's defaults but for the codec, and for the metadata table, which would slow it down.
type sparkWriter struct {
	places
	metastore string
	session   *peers.SparkSession
}

func (w sparkWriter) write(t *testing.T, l writeLoad, tableType, operation, file string, small bool) time.Duration {
	var options strings.Builder
	for name, value := range map[string]string{
		"hoodie.table.name": w.table(l, cow), "hoodie.metadata.enable": "false", "hoodie.parquet.compression.codec": "snappy",
		"hoodie.datasource.write.table.type": tableType, "hoodie.datasource.write.operation": operation,
		"hoodie.datasource.write.recordkey.field": l.key, "hoodie.datasource.write.partitionpath.field": l.partition,
		"hoodie.datasource.write.precombine.field": l.precombine, "hoodie.datasource.write.hive_style_partitioning": "true",
		"hoodie.datasource.hive_sync.enable": fmt.Sprint(small), "hoodie.datasource.hive_sync.mode": "hms",
		"hoodie.datasource.hive_sync.metastore.uris": w.metastore, "hoodie.datasource.hive_sync.database": w.db,
		"hoodie.datasource.hive_sync.table": w.table(l, tableType),
	} {
		fmt.Fprintf(&options, ".option(%q, %q)", name, value)
	}
	return w.session.Time(t, fmt.Sprintf("spark.read.parquet(%q).write.format('hudi')%s.mode('append').save(%q)", file, &options, w.dir(l, tableType)))
}

func (w sparkWriter) peakMemory() int64 { return peers.PeakMemory(w.session.PID()) }

// flinkWriter uses the bucket index, which spares each job reading the table's keys, and does not sync.
// Each job starts a cluster and parses text, so the time of a job that only does that is taken off.
type flinkWriter struct {
	places
	session *peers.FlinkSession
}

func (w flinkWriter) write(t *testing.T, l writeLoad, tableType, operation, file string, _ bool) time.Duration {
	columns := strings.ReplaceAll(l.schema, " NOT NULL", "")
	w.session.Restart(t, "streaming")
	w.session.Query(t, fmt.Sprintf("CREATE TABLE source (%s) WITH ('connector' = 'filesystem', 'format' = '%s', 'path' = '%s.%[2]s')", columns, l.flinkFormat, file))
	w.session.Query(t, fmt.Sprintf("CREATE TABLE nowhere (%s) WITH ('connector' = 'blackhole')", columns))
	w.session.Query(t, fmt.Sprintf(`CREATE TABLE sink (%s, PRIMARY KEY (%s) NOT ENFORCED) PARTITIONED BY (%s) WITH ('connector' = 'hudi', 'path' = '%s',
		'table.type' = '%s', 'write.operation' = '%s', 'precombine.field' = '%s', 'index.type' = 'BUCKET', 'hoodie.bucket.index.num.buckets' = '%d',
		'write.tasks' = '%[8]d', 'write.bulk_insert.sort_input' = 'false', 'hoodie.embed.timeline.server' = 'false',
		'hoodie.parquet.compression.codec' = 'snappy', 'compaction.schedule.enabled' = 'false', 'metadata.enabled' = 'false')`,
		columns, l.key, "`"+l.partition+"`", w.dir(l, tableType), tableType, operation, l.precombine, runtime.NumCPU()))
	insertInto := func(table string) time.Duration {
		began := time.Now()
		w.session.Query(t, "INSERT INTO "+table+" SELECT * FROM source")
		return time.Since(began)
	}
	whole, start := insertInto("sink"), insertInto("nowhere")
	t.Logf("Flink's %s job on %s took %s, and one that writes nothing %s", operation, tableType, whole, start)
	return whole - start
}

func (w flinkWriter) peakMemory() int64 { return peers.PeakMemory(w.session.PID()) }
