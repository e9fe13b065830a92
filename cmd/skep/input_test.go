package main

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skep-lake/skep/internal/batchtest"
	"github.com/skep-lake/skep/internal/input"
	"github.com/skep-lake/skep/internal/storage/s3/s3test"
	"github.com/skep-lake/skep/metastore/metastoretest"
)

// piped runs a command that must succeed with some standard input, and returns its two outputs.
func piped(t *testing.T, stdin string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	if code := run(t.Context(), args, strings.NewReader(stdin), &out, &log); code != 0 {
		t.Fatalf("%s: exit %d: %s", args[:2], code, &log)
	}
	return out.String(), log.String()
}

func wantTable(t *testing.T, table string, want []string, flags ...string) {
	t.Helper()
	out, _ := piped(t, "", append([]string{"read", table, "--format", "jsonl"}, flags...)...)
	got := slices.Sorted(slices.Values(strings.FieldsFunc(out, func(r rune) bool { return r == '\n' })))
	want = slices.Sorted(slices.Values(want))
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			t.Fatalf("%s has %d rows for %d, and differs from\n%.2000s\nat\n%.2000s", table, len(got), len(want), fmt.Sprint(want[i:]), fmt.Sprint(got[i:]))
		}
	}
}

func TestReadPipesIntoWrite(t *testing.T) {
	t.Setenv("SKEP_METASTORE", metastoretest.Start(t).URI)
	const columns = "id BIGINT NOT NULL, " + batchtest.AllTypes
	b := batchtest.Random(rand.New(rand.NewPCG(8, 0)), batchtest.Schema(t, columns), 500)
	for row := range b.Len() {
		b.Columns[0].Ints[row] = int64(row)
	}
	rows := batchtest.Lines(b)
	piped(t, strings.Join(rows, "\n"), "write", "d.source", "--key", "id", "--schema", columns)
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		text, _ := piped(t, "", "read", "d.source", "--format", format)
		flags := []string{"write", "d." + format, "--key", "id"}
		if format != "parquet" {
			flags = append(flags, "--schema", columns, "--formulas", "unescape")
		}
		piped(t, text, flags...)
		wantTable(t, "d."+format, rows)
	}
}

func TestCSVRunsNoFormulaAndComesBackExactly(t *testing.T) {
	t.Setenv("SKEP_METASTORE", metastoretest.Start(t).URI)
	var rows []string
	want := "id,v\n"
	for i, c := range [][2]string{
		{`=1+1`, `"'=1+1"`}, {`@SUM(\"a\")`, `"'@SUM(""a"")"`}, {`\t+cmd|x`, "\"'\t+cmd|x\""}, {`-2+3`, `"'-2+3"`}, {`'=x`, `"''=x"`},
		{`＝1`, `"'＝1"`}, {`-1.5`, `-1.5`}, {`-`, `-`}, {`'tis`, `'tis`}, {`a=b`, `a=b`},
	} {
		rows, want = append(rows, fmt.Sprintf(`{"id":%d,"v":"%s"}`, -i, c[0])), want+fmt.Sprintf("%d,%s\n", -i, c[1])
	}
	piped(t, strings.Join(rows, "\n"), "write", "d.source", "--key=id", "--with=write.operation=insert")
	escaped, note := piped(t, "", "read", "d.source", "--format=csv")
	if escaped != want || !strings.Contains(note, "--formulas keep") {
		t.Errorf("got\n%s%s\nwant\n%s", escaped, note, want)
	}
	var log strings.Builder
	if code := run(t.Context(), []string{"write", "d.copy", "--key=id"}, strings.NewReader(escaped), &log, &log); code != exitFailure || !strings.Contains(log.String(), "--formulas unescape") {
		t.Errorf("with no flag: exit %d, %s", code, &log)
	}
	piped(t, escaped, "write", "d.unescaped", "--key=id", "--formulas=unescape")
	wantTable(t, "d.unescaped", rows)
	exact, _ := piped(t, "", "read", "d.source", "--format=csv", "--formulas=keep")
	piped(t, exact, "write", "d.kept", "--key=id", "--formulas=keep")
	wantTable(t, "d.kept", rows)
}

func TestALateRowOfAnotherTypeStartsTheLoadAgain(t *testing.T) {
	t.Setenv("SKEP_METASTORE", metastoretest.Start(t).URI)
	var text strings.Builder
	for id := range 3000 {
		fmt.Fprintf(&text, "%d,12345,%s\n", id, strings.Repeat("x", 2000))
	}
	for table, c := range map[string]struct{ last, zip, want string }{
		"d.same": {"54321", "BIGINT", `{"zip":54321}`}, "d.other": {"01234", "STRING", `{"zip":"01234"}`},
	} {
		file := filepath.Join(t.TempDir(), "rows.csv")
		if err := os.WriteFile(file, []byte("id,zip,note\n"+text.String()+"-1,"+c.last+",y\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, log := piped(t, "", "write", table, file, "--key=id")
		if strings.Count(log, "inferred schema") != 1 || !strings.Contains(log, "zip "+c.zip) || !strings.Contains(log, "3001 rows read, 3001 inserted") {
			t.Errorf("it said %s", log)
		}
		wantTable(t, table, []string{c.want}, "--where=id < 0", "--columns=zip")
	}
}

func TestInputFlags(t *testing.T) {
	t.Setenv("SKEP_METASTORE", metastoretest.Start(t).URI)
	const saved = "Liste\nWer:Was\nID:Name:Tag:Preis:Alt\n1:Zo\xeb:03/04/2027:1,500:x\n2:-:01/02/2027:2:y\nTotal:::3,5:\n"
	_, log := piped(t, saved, "write", "d.t", "--key", "id", "--format", "csv", "--delimiter", ":", "--header-line", "3", "--encoding", "latin1",
		"--date-order", "dmy", "--decimal-mark", "comma", "--null", "-", "--skip-columns", "alt", "--total-row", "skip")
	if !strings.Contains(log, "inferred schema: id BIGINT, name STRING, tag DATE, preis DOUBLE\n") {
		t.Errorf("it said %q", log)
	}
	wantTable(t, "d.t", []string{`{"id":1,"name":"Zoë","tag":"2027-04-03","preis":1.5}`, `{"id":2,"name":null,"tag":"2027-02-01","preis":2}`})

	for _, flag := range []string{"--format=xml", "--delimiter=ab", "--encoding=morse", "--date-order=ymd", "--header-line=-1"} {
		if code, out := outcomeOf(t, "write", "d.t", flag); code != exitUsage {
			t.Errorf("%s: exit %d, %s", flag, code, out)
		}
	}
}

func TestAColumnMayBeGivenByItsHeading(t *testing.T) {
	dir := t.TempDir()
	piped(t, "Student ID,Home Town,Seen (UTC)\n1,Oslo,2\n1,Bern,1\n", "write", dir, "--key=Student ID", "--partition-by=Home Town", "--precombine=Seen (UTC)")
	wantTable(t, dir, []string{`{"student_id":1,"home_town":"Oslo","seen_utc":2}`})
}

func TestBadRowCommitsNothing(t *testing.T) {
	t.Setenv("SKEP_METASTORE", metastoretest.Start(t).URI)
	piped(t, "id,age\n1,7\n", "write", "d.t", "--key", "id")
	var log strings.Builder
	rows := "id,age\n" + strings.Repeat("2,1234567890\n", 100_000) + "3,ten\n"
	code := run(t.Context(), []string{"write", "d.t", "--commit-interval", "0"}, strings.NewReader(rows), &log, &log)
	if want := `standard input, line 100002: column age: "ten" is not a valid BIGINT`; code != exitFailure || !strings.Contains(log.String(), want) {
		t.Errorf("exit %d, %s", code, &log)
	}
	wantTable(t, "d.t", []string{`{"id":1,"age":7}`})
}

// sourceRow is a row of a table in MySQL. Its ts is no version, and follows no order.
type sourceRow struct{ id, city, cents, ts int }

func (r sourceRow) encoded() string {
	price := base64.StdEncoding.EncodeToString([]byte{byte(r.cents >> 8), byte(r.cents)})
	return fmt.Sprintf(`{"id":%d,"city":"c%d","price":"%s","ts":%d}`, r.id, r.city, price, r.ts)
}

func (r sourceRow) decoded() string {
	return fmt.Sprintf(`{"id":%d,"city":"c%d","price":%d.%02d,"ts":%d}`, r.id, r.city, r.cents/100, r.cents%100, r.ts)
}

// mutate changes a source table at random, and returns the events.
func mutate(r *rand.Rand, source map[int]sourceRow, changes int) string {
	const keys = 30
	var events strings.Builder
	emit := func(op, before, after string) {
		fmt.Fprintf(&events, `{"before":%s,"after":%s,"op":"%s"}`+"\n", cmp.Or(before, "null"), cmp.Or(after, "null"), op)
	}
	for range changes {
		after := sourceRow{r.IntN(keys), r.IntN(3), r.IntN(30_000), r.IntN(10)}
		before, exists := source[after.id]
		switch choice := r.IntN(4); {
		case !exists:
			emit("cr"[choice%2:][:1], "", after.encoded())
		case choice == 0:
			emit("d", before.encoded(), "")
			events.WriteString("null\n")
			delete(source, before.id)
			continue
		default:
			if other := r.IntN(keys); choice == 1 && source[other] == (sourceRow{}) {
				delete(source, before.id)
				after.id = other
			}
			emit("u", before.encoded(), after.encoded())
		}
		source[after.id] = after
	}
	return events.String()
}

func TestChangeEventsKeepATableEqualToItsSource(t *testing.T) {
	t.Setenv("SKEP_METASTORE", metastoretest.Start(t).URI)
	for name, options := range map[string][]string{
		"cow":       nil,
		"mor":       {"--with=table.type=MERGE_ON_READ"},
		"changelog": {"--with=table.type=MERGE_ON_READ", "--with=changelog.enabled=true"},
		"bucket":    {"--with=table.type=MERGE_ON_READ", "--with=index.type=BUCKET"},
	} {
		t.Run(name, func(t *testing.T) {
			r, source := rand.New(rand.NewPCG(8, 1)), map[int]sourceRow{}
			for _, changes := range []int{20, 3, 100, 10, 10, 3, 40} {
				piped(t, mutate(r, source, changes), append([]string{
					"write", "d." + name, "--format", "debezium-json", "--key", "id", "--partition-by", "city",
					"--schema", "id INT, city STRING, price DECIMAL(7, 2), ts INT",
				}, options...)...)
				var want []string
				for row := range maps.Values(source) {
					want = append(want, row.decoded())
				}
				wantTable(t, "d."+name, want)
			}
		})
	}
}

func TestTablesOnObjectStoresKeepNoKeys(t *testing.T) {
	catalog, store := metastoretest.Start(t), s3test.Start(t)
	t.Setenv("SKEP_METASTORE", catalog.URI)
	for scheme, settings := range map[string]map[string]string{"s3": store.Settings(), "oss": store.AsOSS(t)} {
		var with []string
		for name, value := range settings {
			with = append(with, "--with="+name+"="+value)
		}
		table, path := "d."+scheme, scheme+"://lake/"+scheme
		_, first := piped(t, "id,p,v\n1,a,x\n2,b,y\n", append([]string{"write", table, "--key=id", "--partition-by=p", "--with=path=" + path}, with...)...)
		_, second := piped(t, "id,p,v\n2,c,z\n", append([]string{"write", table}, with...)...)
		wantTable(t, table, []string{`{"id":1,"p":"a","v":"x"}`, `{"id":2,"p":"c","v":"z"}`}, with...)

		described, _ := piped(t, "", "sql", "SHOW CREATE TABLE "+table)
		if all := first + second + described; !strings.Contains(described, path) || strings.Contains(all, s3test.SecretKey) || strings.Contains(all, s3test.AccessKey) {
			t.Errorf("it said %s", all)
		}
	}
}

func TestProgressLine(t *testing.T) {
	for total, want := range map[int64]string{
		0:    "500 rows, 2 MB, 250 rows/s",
		20e6: "[===                           ]  10%  500 rows, 2 MB, 250 rows/s",
	} {
		if got := progressLine(input.Progress{Rows: 500, Bytes: 2e6, Total: total}, 2*time.Second); got != want {
			t.Errorf("got %q", got)
		}
	}
}
