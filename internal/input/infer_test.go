package input_test

import (
	"strings"
	"testing"

	"github.com/skep-lake/skep/internal/input"
)

func TestInferredTypes(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"v\n1\n-20\nNULL", "BIGINT"},
		{"v\n12345\n01234", "STRING"},
		{"v\n+4930123456", "STRING"},
		{"v\n9223372036854775807", "BIGINT"},
		{"v\n9223372036854775808", "DECIMAL(38, 0)"},
		{"v\n" + strings.Repeat("9", 39), "STRING"},
		{"v\n1\n0.30000000000000004\n1e300\nNaN", "DOUBLE"},
		{"v\n9007199254740993\n0.5", "DECIMAL(38, 1)"},
		{"v\n0.1234567890123456789", "DECIMAL(38, 19)"},
		{"v\n1e999", "STRING"},
		{"v\nNaN", "STRING"},
		{"v\nNO", "STRING"},
		{"v\n$5", "STRING"},
		{"v;w\n192.168.100.200;1,5", "STRING"},
		{"v\tw\n1,2\t1", "STRING"},
		{"v\n2027-01-02\n2027-01-02T03:04:05+01:00", "TIMESTAMP(6)"},
		{"v\n2027-01-02 03:04:05.123456789", "STRING"},
		{"v\n2027-01-02\n5", "STRING"},
		{"v,w\n,1", "STRING"},
		{`{"v":"12"}`, "STRING"},
		{`{"v":"2027-01-02"}`, "DATE"},
		{`{"v":1.5} {"v":"NaN"}`, "DOUBLE"},
		{`{"v":1} {"v":[1]}`, "STRING"},
		{`{"v":[]} {"v":[{"a":1},{"b":[true]}]}`, "ARRAY<ROW<a BIGINT, b ARRAY<BOOLEAN>>>"},
		{`{"v":{"a b":1}}`, "STRING"},
		{`{"v":{"a":1,"A":2}}`, "STRING"},
		{`{"v":{}}`, "STRING"},
	} {
		r := load(t, "", input.Options{Stdin: strings.NewReader(c.text)})
		if r.err != nil || r.columns[0].Type.String() != c.want {
			t.Errorf("%q: got %s (%v), want %s", c.text, r.columns, r.err, c.want)
		}
	}
}

func TestInferenceSeesTheLastRowOfAPipe(t *testing.T) {
	const rows = 100_000
	r := load(t, "", input.Options{Stdin: strings.NewReader("a,b,c\n" + strings.Repeat("1.50,12345,7\n", rows) + "soon,0.5,NA\n")})
	if r.err != nil || len(r.rows) != rows+1 {
		t.Fatalf("got %d rows, %v", len(r.rows), r.err)
	}
	result{rows: r.rows[rows-1:]}.wantRows(t, []string{`{"a":"1.50","b":12345,"c":"7"}`, `{"a":"soon","b":0.5,"c":"NA"}`})
	result{rows: r.notes}.wantRows(t, []string{
		`standard input, line 100002: column a is STRING because of "soon"`,
		`standard input, line 100002: column c is STRING because of "NA"; if that means null, pass --null 'NA'`,
	})
}

func TestInferredNames(t *testing.T) {
	r := load(t, "", input.Options{Stdin: strings.NewReader("userId,Price (€),2027,学号,ZIP\n")})
	if got := strings.Join(r.columns.Names(), " "); r.err != nil || got != "userId price _2027 学号 zip" {
		t.Fatalf("got %s, %v", got, r.err)
	}
}

func TestJSON(t *testing.T) {
	const columns = "id INT NOT NULL, at ROW<city STRING>, note STRING"
	check(t, []example{
		{name: "loose", columns: columns, text: "\ufeff" + `{"ID":"7", "note":{"a": [1.0]}, "at":{"City":"\u00e9"}}`, rows: `{"id":7,"at":{"city":"é"},"note":"{\"a\":[1.0]}"}`},
		{name: "unknown key", columns: columns, text: `{"id":1}` + "\n" + `{"id":2,"not":1}`, err: `line 2: the table has no column "not"`},
		{name: "unknown field", columns: columns, text: `{"id":1,"at":{"town":"a"}}`, err: `column at: it has no field "town"`},
		{name: "nested value", columns: "a ARRAY<ROW<b INT>>", text: `{"a":[{"b":1.5}]}`, err: `column a.b: "1.5" is not a valid INT`},
		{name: "control character", columns: columns, text: `{"\u001bid":"x"}`, err: `column \x1bid: "x"`},
		{name: "shape", columns: columns, text: `{"id":1,"at":[]}`, err: "[] is not a valid ROW"},
		{name: "missing key", columns: columns, text: `{"note":""}`, err: "column id: it needs a value"},
		{name: "twice", columns: columns, text: `{"id":1,"id":2}`, err: `"id" names id a second time`},
		{name: "twice in a map", columns: "m MAP<STRING, INT>", text: `{"m":{"a":1,"a":2}}`, err: `the key "a" is there twice`},
		{name: "twice by case", columns: columns, text: `{"id":1,"Id":2}`, err: `"Id" names id a second time`},
		{name: "no object", columns: columns, text: `[{"id":1}, 2]`, err: "expected an object for a row, and found 2"},
		{name: "syntax", columns: columns, text: "[{\"id\":1},\n{\"id\":2},\n]", err: "the JSON is not valid"},
		{name: "cut short", columns: columns, text: "[{\"id\":1},\n{\"id\":2}", err: "line 2: the JSON is cut short"},
		{name: "Latin-1", columns: columns, text: "{\"id\":1,\"note\":\"\xe9\"}", err: "--encoding"},
		{name: "deep", text: `{"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}", err: "nested more than 100 deep"},
		{name: "nothing to infer from", text: "[]", err: "pass --schema"},
	})
}
