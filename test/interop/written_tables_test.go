//go:build interop

package interop

import (
	"encoding/csv"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skep-lake/skep/test/peers"
)

// A judge is an engine that finds Hudi tables by name, knowing only the metastore's address.
type judge struct {
	name  string
	start func(t testing.TB) peers.Engine
	// catalog is what comes before a database's name.
	catalog string
	// utf8 turns an expression of text into one of bytes.
	utf8 string
	// slow leaves a judge out of the short run.
	slow bool
}

var judges = []judge{
	{name: "Spark with Hudi 0.15", start: func(t testing.TB) peers.Engine { return peers.Spark(t, peers.Hudi015) }, utf8: "%s"},
	{name: "Spark with Hudi 1.0", start: func(t testing.TB) peers.Engine { return peers.Spark(t, peers.Hudi1) }, utf8: "%s", slow: true},
	{name: "Presto hudi", start: func(t testing.TB) peers.Engine { return peers.Presto(t) }, catalog: "hudi.", utf8: "to_utf8(%s)"},
	{name: "Presto hive", start: func(t testing.TB) peers.Engine { return peers.Presto(t) }, catalog: "hive.", utf8: "to_utf8(%s)"},
	{name: "Trino hudi", start: func(t testing.TB) peers.Engine { return peers.Trino(t) }, catalog: "hudi.", utf8: "to_utf8(%s)"},
}

func askJudges(t *testing.T, question, db string, ask func(s session, j judge)) {
	t.Run(question, func(t *testing.T) {
		for _, j := range judges {
			t.Run(j.name, func(t *testing.T) {
				if j.slow {
					skipIfShort(t)
				}
				t.Parallel()
				ask(session{t, j.start(t), j.catalog + db}, j)
			})
		}
	})
}

// A sheet is rows of text, as in a CSV file.
type sheet struct {
	header []string
	rows   [][]string
}

func parseSheet(t *testing.T, text string) sheet {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(records) == 0 {
		t.Fatalf("%d lines of CSV: %v", len(records), err)
	}
	return sheet{header: records[0], rows: records[1:]}
}

func (s sheet) save(t *testing.T) string {
	t.Helper()
	var text strings.Builder
	if err := csv.NewWriter(&text).WriteAll(append([][]string{s.header}, s.rows...)); err != nil {
		t.Fatal(err)
	}
	return saveFile(t, "rows.csv", text.String())
}

func saveFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s sheet) column(name string) int { return slices.Index(s.header, name) }

// A writtenTable is a data set that skep write loads and then partly updates.
type writtenTable struct {
	db, key, partitionBy string
	data                 peers.Dataset
	// shortRows is how many rows the short run takes, spread over the data set.
	shortRows int
	// changes gives the new values of an updated row, by column.
	changes map[string]string
}

func TestWrittenFlights(t *testing.T) {
	writtenTable{
		db: "written_flights", data: peers.Flights(t), shortRows: 5000, key: "time_hour,carrier,flight", partitionBy: "origin",
		changes: map[string]string{"dep_delay": "0", "arr_delay": "", "tailnum": `N"1, é`},
	}.check(t)
}

func TestWrittenLineitem(t *testing.T) {
	rows := 1_000_000
	if testing.Short() {
		rows = 20_000
	}
	writtenTable{
		db: "written_lineitem", data: peers.Lineitem(t, rows), shortRows: rows, key: "l_orderkey,l_linenumber", partitionBy: "l_shipmode",
		changes: map[string]string{"l_quantity": "-1234567890123.45", "l_receiptdate": "1969-12-31", "l_comment": "returned"},
	}.check(t)
}

func (w writtenTable) check(t *testing.T) {
	server := watchedSkep(t)
	first, second, want := w.plan(t)
	server.Run(t, "write", w.db+".t", first.save(t), "--schema", w.data.Schema, "--key", w.key, "--partition-by", w.partitionBy)
	server.Run(t, "write", w.db+".t", second.save(t))

	got := parseSheet(t, server.Run(t, "read", w.db+".t", "--format", "csv", "--formulas", "keep"))
	if !slices.Equal(got.header, want.header) {
		t.Fatalf("skep read gave the columns %v, want %v", got.header, want.header)
	}
	assertSameLines(t, peers.Rows(want.rows).Sorted(), peers.Rows(got.rows).Sorted())

	digests := w.digests(want)
	askJudges(t, "every row", w.db, func(s session, j judge) { s.gives(w.digestQuery(want, j, ""), digests...) })

	// With the other partitions' files spoilt, only an engine that leaves them unopened can answer.
	kept, _, _ := strings.Cut(digests[1], "|")
	spoilAllBut(t, filepath.Join(server.Warehouse, w.db+".db", "t"), kept)
	askJudges(t, "one partition", w.db, func(s session, j judge) {
		s.gives(w.digestQuery(want, j, fmt.Sprintf("WHERE %s = '%s'", w.partitionBy, kept)), digests[1])
		s.refuses(w.digestQuery(want, j, ""), ".parquet")
	})
}

// plan returns the rows of two writes, and of the table after them. The second adds 1 row in 50 and changes 1 in 10.
func (w writtenTable) plan(t *testing.T) (first, second, after sheet) {
	text, err := os.ReadFile(w.data.CSV)
	if err != nil {
		t.Fatal(err)
	}
	all, step := parseSheet(t, string(text)), 1
	if testing.Short() {
		step = len(all.rows) / w.shortRows
	}
	first.header, second.header, after.header = all.header, all.header, all.header
	for i := range len(all.rows) / step {
		row := all.rows[i*step]
		if i%50 == 7 {
			second.rows = append(second.rows, row)
		} else {
			first.rows = append(first.rows, row)
		}
		if i%10 == 3 {
			row = slices.Clone(row)
			for name, value := range w.changes {
				row[all.column(name)] = value
			}
			second.rows = append(second.rows, row)
		}
		after.rows = append(after.rows, row)
	}
	return first, second, after
}

func assertSameLines(t *testing.T, want, got []string) {
	t.Helper()
	for i := range max(len(want), len(got)) {
		if i == len(want) || i == len(got) || want[i] != got[i] {
			near := func(lines []string) []string { return lines[i:min(i+3, len(lines))] }
			t.Fatalf("got %d rows, want %d; from the first difference (-want +got):\n%s", len(got), len(want), cmp.Diff(near(want), near(got)))
		}
	}
}

// digests sums up each partition as its value, its number of rows and the sum of their checksums.
func (w writtenTable) digests(rows sheet) []string {
	type digest struct{ rows, sum uint64 }
	partitions := map[string]digest{}
	column := rows.column(w.partitionBy)
	for _, row := range rows.rows {
		d := partitions[row[column]]
		partitions[row[column]] = digest{d.rows + 1, d.sum + uint64(crc32.ChecksumIEEE([]byte(strings.Join(row, "|"))))}
	}
	var lines peers.Rows
	for value, d := range partitions {
		lines = append(lines, []string{value, strconv.FormatUint(d.rows, 10), strconv.FormatUint(d.sum, 10)})
	}
	return lines.Sorted()
}

// digestQuery has an engine compute digests, so that a million rows need not travel as JSON.
func (w writtenTable) digestQuery(rows sheet, j judge, where string) string {
	values := make([]string, len(rows.header))
	for i, name := range rows.header {
		values[i] = fmt.Sprintf("coalesce(CAST(%s AS VARCHAR(100)), '')", name)
		if strings.Contains(w.data.Schema, name+" TIMESTAMP") {
			// Engines differ on how many zeros follow a whole second.
			values[i] = fmt.Sprintf("substr(%s, 1, 19)", values[i])
		}
	}
	line := fmt.Sprintf(j.utf8, "concat("+strings.Join(values, ", '|', ")+")")
	return fmt.Sprintf("SELECT %s, count(*), sum(crc32(%s)) FROM $db.t %s GROUP BY 1", w.partitionBy, line, where)
}

// spoilAllBut overwrites the base files of every partition but one with zeros.
func spoilAllBut(t *testing.T, table, kept string) {
	t.Helper()
	files, err := fs.Glob(os.DirFS(table), "*/*.parquet")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if partition := filepath.Dir(file); partition != kept && !strings.HasSuffix(partition, "="+kept) {
			info, err := os.Stat(filepath.Join(table, file))
			if err == nil {
				err = os.WriteFile(filepath.Join(table, file), make([]byte, info.Size()), 0o644)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestWrittenTypes(t *testing.T) {
	const schema = "id BIGINT, flag BOOLEAN, tiny TINYINT, ratio DOUBLE, name STRING, price DECIMAL(10,2), huge DECIMAL(38,10), born DATE, " +
		"millis TIMESTAMP(3), micros TIMESTAMP(6), tags ARRAY<STRING>, scores MAP<STRING, INT>, " +
		"home ROW<city STRING, visits ARRAY<ROW<seen DATE, paid DECIMAL(5,1)>>>, day DATE"
	server := watchedSkep(t)
	server.Run(t, "write", "written_types.t", "--schema", schema, "--key", "id", "--partition-by", "day", saveFile(t, "rows.jsonl", `
{"id": 1, "flag": true, "tiny": -128, "ratio": 0.25, "name": "Zoë 東京", "price": -12345678.91, "huge": 1234567890123456789012345678.0123456789, "born": "1969-07-20", "millis": "2024-02-29 23:59:59.123", "micros": "1969-12-31 01:02:03.456", "tags": ["a", "b"], "scores": {"x": 1, "y": -2}, "home": {"city": "Oslo", "visits": [{"seen": "2020-01-02", "paid": 1.5}]}, "day": "2024-01-01"}
{"id": 2, "flag": false, "tiny": 0, "ratio": 0, "name": "", "price": 0, "huge": -1, "born": "1970-01-01", "millis": "1970-01-01 00:00:00.001", "micros": "2262-01-01 00:00:00.999001", "tags": [], "scores": {}, "home": {"city": null, "visits": []}, "day": "2024-01-02"}
{"id": 3, "day": "2024-01-02"}
{"id": 4, "name": "stale", "day": "2024-01-02"}
`))
	server.Run(t, "write", "written_types.t", saveFile(t, "more.jsonl", `{"id": 4, "name": "fresh", "tags": ["c"], "day": "2024-01-02"}`),
		"--with", "hoodie.write.set.null.for.missing.columns=true")

	askJudges(t, "values", "written_types", func(s session, j judge) {
		s.gives("SELECT id, flag, tiny, ratio, name, day FROM $db.t",
			"1|true|-128|0.25|Zoë 東京|2024-01-01", "2|false|0|0.0||2024-01-02", "3|NULL|NULL|NULL|NULL|2024-01-02", "4|NULL|NULL|NULL|fresh|2024-01-02")
		s.gives("SELECT id, price, huge, born FROM $db.t WHERE id < 4",
			"1|-12345678.91|1234567890123456789012345678.0123456789|1969-07-20", "2|0.00|-1.0000000000|1970-01-01", "3|NULL|NULL|NULL")
		s.gives("SELECT id, substr(CAST(millis AS VARCHAR(30)), 1, 23), substr(CAST(micros AS VARCHAR(30)), 1, 23) FROM $db.t WHERE id < 4",
			"1|2024-02-29 23:59:59.123|1969-12-31 01:02:03.456", "2|1970-01-01 00:00:00.001|2262-01-01 00:00:00.999", "3|NULL|NULL")
		// Presto's timestamps end at milliseconds.
		if !strings.HasPrefix(j.name, "Presto") {
			s.mentions("SELECT micros FROM $db.t WHERE id = 2", "2262-01-01 00:00:00.999001")
		}
		s.gives("SELECT id FROM $db.t WHERE millis > TIMESTAMP '2024-02-29 23:59:59' AND micros < TIMESTAMP '1970-01-01 00:00:00' AND price < 0", "1")
		s.gives("SELECT id, array_join(tags, '+'), element_at(scores, 'y'), scores IS NULL, home.city, home IS NULL FROM $db.t",
			"1|a+b|-2|false|Oslo|false", "2||NULL|false|NULL|false", "3|NULL|NULL|true|NULL|true", "4|c|NULL|true|NULL|true")
		s.gives("SELECT element_at(home.visits, 1).seen, element_at(home.visits, 1).paid FROM $db.t WHERE day = DATE '2024-01-01'", "2020-01-02|1.5")
	})
}
