//go:build bench

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/skep-lake/skep/reader"
	"github.com/skep-lake/skep/test/peers"
)

var writeAll = flag.Bool("write-all-columns", false, "let an update change every column that it can, and every tenth one add a key")

// A writeLoad is rows to load, a tenth of them changed, and two sets of 1,000 changed ones.
type writeLoad struct {
	name                       string
	all, tenth                 string // Parquet files, each with a twin in flinkFormat
	thousands                  []string
	key, partition, precombine string
	schema, flinkFormat        string
	// totals are those of a table that has taken the tenth, and then each of the thousands.
	totals []totals
}

// totals count rows and add up their precombine field.
type totals struct{ Rows, Sum int64 }

// An update is of a random row. It changes 6 of a lineitem's 16 columns, the widest among them. It adds a
// line to an order, and changes its tags. No two updates of a row are the same.
const makeWriteLoad = `
import json, sys, duckdb
source, target, name, text, everything = sys.argv[1:6]
db = duckdb.connect()
db.execute("SET enable_progress_bar = false")
db.execute(f"CREATE VIEW lineitem AS FROM '{source}'")
if name == "orders":
    db.execute("""CREATE TABLE orders AS SELECT l_orderkey AS id, min(l_suppkey) AS version, min(l_shipmode) AS mode,
        {'name': 'customer ' || min(l_partkey), 'address': {'street': min(l_comment), 'zip': min(l_suppkey)}} AS customer,
        list({'part': l_partkey, 'price': l_extendedprice, 'shipped': l_shipdate, 'note': l_comment}) AS lines,
        map(['flag', 'instruct'], [min(l_returnflag), min(l_shipinstruct)]) AS tags FROM lineitem GROUP BY 1 ORDER BY 1""")
    first, key, version = "id", "id", "version"
    some = {"lines": "list_append(lines, struct_update(lines[1], part := id + $n, note := 'added in $n'))",
        "tags": "map_concat(tags, map(['flag'], ['changed in $n']))"}
    rest = {"customer": "{'name': customer.name || $n, 'address': {'street': customer.address.street || $n, 'zip': id + $n}}"}
else:
    first, key, version = "l_orderkey", "l_orderkey, l_linenumber", "l_suppkey"
    more = lambda *columns: {c: f"{c} + $n" for c in columns}
    longer = lambda *columns: {c: f"{c} || $n" for c in columns}
    some = more("l_quantity", "l_extendedprice", "l_receiptdate") | longer("l_linestatus", "l_comment")
    rest = more("l_partkey", "l_discount", "l_tax", "l_shipdate", "l_commitdate") | longer("l_returnflag", "l_shipinstruct")
changes = some | {version: f"{version} + $n"}
if everything == "true":
    changes |= rest | {first: f"if(hash({key}, 0) % 10 = 0, -4 * {first} - $n, {first})"}
types = {row[0]: row[1] for row in db.execute(f"DESCRIBE {name}").fetchall()}
changed = "SELECT * REPLACE (" + ", ".join(f"({value})::{types[c]} AS {c}" for c, value in changes.items()) + ")"
picks = {"tenth": f"WHERE hash({key}) % 10 = 0", "2": f"ORDER BY hash({key}, 2) LIMIT 1000", "3": f"ORDER BY hash({key}, 3) LIMIT 1000"}
files, totals = [], []
for n, (file, pick) in enumerate(({"all": ""} | picks).items()):
    files.append(f"{target}/{file}.parquet")
    query = f"{changed if n else ''} FROM (FROM {name} {pick})".replace("$n", str(n))
    db.execute(f"COPY ({query}) TO '{files[-1]}'")
    if text:
        db.execute(f"COPY (FROM '{files[-1]}') TO '{files[-1]}.{text}' (FORMAT {text}{', HEADER false' if text == 'csv' else ''})")
    if n:
        rows, total = db.execute(f"SELECT count(*), sum(v) FROM (SELECT max({version}) v FROM read_parquet({files}) GROUP BY {key})").fetchone()
        totals.append({"Rows": rows, "Sum": total})
print(json.dumps(totals))`

func parseWriteLoad(t *testing.T, spec string) (name string, lineitems int) {
	name, size, _ := strings.Cut(spec, ":")
	lineitems, err := strconv.Atoi(size)
	if err != nil || name != "lineitem" && name != "orders" {
		t.Fatalf("-write-loads: %q is neither lineitem:ROWS nor orders:LINEITEMS", spec)
	}
	return name, lineitems
}

func newWriteLoad(t *testing.T, name string, lineitems int) writeLoad {
	data, dir := peers.Lineitem(t, lineitems), t.TempDir()
	l := writeLoad{
		name: fmt.Sprint(name, "_", lineitems), all: dir + "/all.parquet", tenth: dir + "/tenth.parquet", thousands: []string{dir + "/2.parquet", dir + "/3.parquet"},
		key: "l_orderkey,l_linenumber", partition: "l_shipmode", precombine: "l_suppkey", schema: data.Schema, flinkFormat: "csv",
	}
	if name == "orders" {
		l.key, l.partition, l.precombine, l.flinkFormat = "id", "mode", "version", "json"
		l.schema = "id BIGINT, version BIGINT, `mode` STRING, customer ROW<name STRING, address ROW<street STRING, zip BIGINT>>, " +
			"lines ARRAY<ROW<part BIGINT, price DECIMAL(15, 2), shipped DATE, note STRING>>, tags MAP<STRING, STRING>"
	}
	if !strings.Contains(*writeRivals, "flink") {
		l.flinkFormat = ""
	}
	orFail(t, json.Unmarshal([]byte(peers.Python(t, makeWriteLoad, data.Parquet, dir, name, l.flinkFormat, fmt.Sprint(*writeAll))), &l.totals))
	return l
}

// checkRows makes sure that a contender has done the work: no row is lost or doubled, and the changes are there.
func checkRows(t *testing.T, dir string, l writeLoad, want totals) {
	table, err := reader.OpenPath(t.Context(), dir, reader.Options{})
	orFail(t, err)
	var got totals
	for b, err := range table.Batches(t.Context(), reader.Query{Columns: []string{l.precombine}}) {
		orFail(t, err)
		for _, n := range b.Columns[0].Ints {
			got = totals{got.Rows + 1, got.Sum + n}
		}
	}
	if got != want {
		t.Errorf("%s has %+v, want %+v", dir, got, want)
	}
}
