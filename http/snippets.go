package httpapi

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/http/internal/browse"
)

// snippet is text to paste into some program.
type snippet struct{ Engine, Text string }

var sparkExtensions = map[catalog.Format][2]string{
	catalog.FormatHudi:    {"org.apache.spark.sql.hudi.HoodieSparkSessionExtension", "org.apache.spark.sql.hudi.catalog.HoodieCatalog"},
	catalog.FormatIceberg: {"org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions", "org.apache.iceberg.spark.SparkSessionCatalog"},
}

// snippets shows how to query a table from each engine that has been tried with its format.
func snippets(t *browse.Table, metastore, ownURI string) []snippet {
	if t.Format == catalog.FormatDelta {
		return ownSnippets(t, ownURI)
	}
	return append(engineSnippets(t, metastore), ownSnippets(t, ownURI)...)
}

func engineSnippets(t *browse.Table, metastore string) []snippet {
	const limit = " LIMIT 10;"
	query := func(catalogName, quote string) string {
		quoted := func(name string) string { return quote + strings.ReplaceAll(name, quote, quote+quote) + quote }
		return "SELECT * FROM " + catalogName + quoted(t.Database) + "." + quoted(t.Name) + limit
	}
	spark := "spark-sql --conf spark.hadoop.hive.metastore.uris=" + metastore
	if classes, needed := sparkExtensions[t.Format]; needed {
		spark += fmt.Sprintf(" \\\n  --jars \"$%s_SPARK_JAR\" \\\n  --conf spark.sql.extensions=%s \\\n  --conf spark.sql.catalog.spark_catalog=%s",
			strings.ToUpper(string(t.Format)), classes[0], classes[1])
	}
	name, presto, trino := string(t.Format), string(t.Format), string(t.Format)
	switch t.Format {
	case catalog.FormatHudi:
		spark += " \\\n  --conf spark.serializer=org.apache.spark.serializer.KryoSerializer"
	case catalog.FormatIceberg: // its connectors have its name
	default:
		name, presto, trino = "hive", "hive-hadoop2", "hive"
	}
	connector := func(connector string) string {
		return fmt.Sprintf("# etc/catalog/%s.properties\nconnector.name=%s\nhive.metastore.uri=%s\n\n%s", name, connector, metastore, query(name+".", `"`))
	}
	all := []snippet{
		{"Spark", spark + "\n\n" + query("", "`")},
		{"Presto", connector(presto)},
		{"Trino", connector(trino)},
	}
	if t.Format != catalog.FormatHudi {
		return all
	}
	flink := query("skep.", "`")
	// Unless told, Hudi's catalog takes a table that Hudi synced for copy-on-write, and so leaves out its logs.
	if strings.Contains(t.InputFormat, "Realtime") {
		flink = strings.TrimSuffix(flink, limit) + " /*+ OPTIONS('table.type' = 'MERGE_ON_READ') */" + limit
	}
	return append(all, snippet{"Flink", "-- conf/hive-site.xml sets hive.metastore.uris to " + metastore +
		"\nCREATE CATALOG skep WITH ('type' = 'hudi', 'mode' = 'hms', 'hive.conf.dir' = 'conf');\n" + flink})
}

func ownSnippets(t *browse.Table, ownURI string) []snippet {
	full := t.Database + "." + t.Name
	dial := fmt.Sprintf("client, err := metastore.Dial(ctx, %q)\n", ownURI)
	if t.Format != catalog.FormatHudi {
		return []snippet{
			{"Go", dial + fmt.Sprintf("table, err := client.Table(ctx, catalog.TableName{Database: %q, Table: %q})", t.Database, t.Name)},
			{"Shell", "skep describe " + shellQuote(full) + " --metastore " + shellQuote(ownURI)},
		}
	}
	return []snippet{
		{"Go", dial + fmt.Sprintf(goReading, full)},
		{"Shell", "skep read " + shellQuote(full) + " --limit 10 --metastore " + shellQuote(ownURI)},
	}
}

const goReading = `table, err := reader.Open(ctx, client, %q, reader.Options{})
for rows, err := range table.Batches(ctx, reader.Query{Limit: 10}) {
	// rows.Columns holds a vector for each column
}`

var plainWord = regexp.MustCompile(`^[\w/][\w./:=-]*$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
